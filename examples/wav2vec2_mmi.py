"""Fine-tunes a Hugging Face CTC model with MMI, on a folder with wav.scp and text.

python examples/wav2vec2_mmi.py facebook/wav2vec2-base-960h DATA OUT

It needs transformers, and chainlat's extra `recipe`.
"""

import argparse
import random
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModelForCTC, AutoProcessor

import chainlat
from chainlat.recipe.audio import Recordings, read_keyed, read_utterances
from chainlat.torch import TranscriptLoss


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a name on the hub, or a folder")
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--batch-size", type=int, default=8)
    parser.add_argument("--learning-rate", type=float, default=3e-5)
    args = parser.parse_args()

    device = "cuda" if torch.cuda.is_available() else "cpu"
    processor = AutoProcessor.from_pretrained(args.model)
    # wav2vec2-base-960h has no trained mask embedding, so masking is left off.
    model = AutoModelForCTC.from_pretrained(args.model, mask_time_prob=0.0).to(device).train()
    model.freeze_feature_encoder()
    rate = processor.feature_extractor.sampling_rate

    utterances, texts = read_utterances(args.data), read_keyed(args.data / "text")
    units = chainlat.Units.from_transcripts(
        texts.values(), tokens=processor.tokenizer, topology="ctc"
    )
    criterion = TranscriptLoss(units).to(device)
    optimizer = torch.optim.AdamW(model.parameters(), args.learning_rate)
    recordings, generator = Recordings(), random.Random(0)

    for step in range(args.steps):
        batch = generator.sample(utterances, min(args.batch_size, len(utterances)))
        keys = [utterance.key for utterance in batch]
        waves = [np.concatenate([*recordings.blocks(utterance, rate)]) for utterance in batch]
        inputs = processor(waves, sampling_rate=rate, padding=True, return_tensors="pt")
        lengths = model._get_feat_extract_output_lengths(torch.tensor([len(w) for w in waves]))
        logits = model(**inputs.to(device)).logits
        loss = criterion(logits, [texts[key] for key in keys], lengths, keys=keys)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print(f"step {step + 1}: loss {loss.item():.4f}", flush=True)

    model.save_pretrained(args.out)
    processor.save_pretrained(args.out)


if __name__ == "__main__":
    main()
