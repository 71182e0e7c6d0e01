"""With `index_folder`, the same minibatches from only a rank's share of the bytes."""

import gzip
import os
import re
from pathlib import Path

import pytest

import chainlat

torch = pytest.importorskip("torch")

from torch.utils.data import DataLoader  # noqa: E402

from chainlat.torch import DiscriminativeEgsDataset, EgsDataset  # noqa: E402

NUM_ARCHIVES = 32


@pytest.fixture(scope="module")
def tables(tmp_path_factory, scored):
    """The same 1,024 examples as archives, and as one list of several pieces, with other keys."""
    folder = tmp_path_factory.mktemp("egs")
    archives = [folder / f"{n}.ark" for n in range(NUM_ARCHIVES)]
    for n, path in enumerate(archives):
        records = {f"{n}-{i}": example for i, example in enumerate(scored.examples)}
        chainlat.write_table(f"ark,scp:{path},{path}.scp", chainlat.EXAMPLE, records)
    lines = (line for path in archives for line in Path(f"{path}.scp").read_text().splitlines())
    (folder / "all.scp").write_text("".join(f"listed-{line}\n" for line in lines))
    return {"archives": archives, "list": folder / "all.scp"}


def contents(batches):
    return [
        (b.step, b.keys, b.features.numpy().tobytes(), b.supervision.data.numpy().tobytes())
        for b in batches
    ]


@pytest.mark.parametrize("kind", ["archives", "list"])
@pytest.mark.parametrize(("size", "buffer", "ranks"), [(7, 100, 3), ("120=8/170=4,2", 0, 5)])
def test_minibatches_are_those_without_an_index(tables, tmp_path, kind, size, buffer, ranks):
    for rank, position in enumerate([(0, 0), (1, 0), (4, 11)]):
        options = {"shuffle_buffer": buffer, "rank": rank, "world_size": ranks, "seed": 5}
        plain = EgsDataset(tables[kind], size, **options)
        indexed = EgsDataset(tables[kind], size, index_folder=tmp_path / "index", **options)
        plain.set_epoch(*position)
        indexed.set_epoch(*position)
        assert contents(indexed) == contents(plain) != []
    assert len(list((tmp_path / "index").iterdir())) > 1


def test_workers_make_the_indexes_together(tables, tmp_path):
    dataset = EgsDataset(tables["archives"], 64, index_folder=tmp_path)
    loader = DataLoader(dataset, batch_size=None, num_workers=2)
    assert contents(loader) == contents(EgsDataset(tables["archives"], 64))
    assert [path.suffix for path in tmp_path.iterdir()] == [".index"] * NUM_ARCHIVES


def bytes_read():
    return int(re.search(r"rchar: (\d+)", Path("/proc/self/io").read_text())[1])


@pytest.mark.parametrize("kind", ["archives", "list"])
def test_a_ranks_reading_falls_in_proportion(tables, tmp_path, kind):
    total = sum(path.stat().st_size for path in tables["archives"])
    list(EgsDataset(tables[kind], 64, index_folder=tmp_path))
    for ranks in (1, 2, 4, 8, 16, 32):
        dataset = EgsDataset(
            tables[kind], 2, rank=ranks - 1, world_size=ranks, index_folder=tmp_path
        )
        before = bytes_read()
        assert sum(len(batch.keys) for batch in dataset) == 1024 // ranks
        # An index has 40 bytes for each example.
        assert bytes_read() - before == pytest.approx(total / ranks + 40 * 1024, rel=0.1)


def test_untidy_lists_and_text_archives(scored, tmp_path):
    records = dict(zip("abc", scored.examples, strict=False))
    chainlat.write_table(f"ark,t,scp:{tmp_path}/a.txt,{tmp_path}/a.scp", chainlat.EXAMPLE, records)
    lines = (tmp_path / "a.scp").read_text().replace(" ", "\t").splitlines()
    (tmp_path / "b.scp").write_text("\r\n\ufeff\r\n".join(["\ufeff", *lines]), "utf-8")
    expected = contents(EgsDataset(tmp_path / "a.txt", 2))
    for name in ("a.txt", "b.scp"):
        assert contents(EgsDataset(tmp_path / name, 2, index_folder=tmp_path / "index")) == expected


def test_discriminative_examples(tmp_path):
    path = Path(__file__).parent.parent / "data" / "discriminative" / "egs.ark"
    plain, indexed = (DiscriminativeEgsDataset(path, 2, index_folder=f) for f in (None, tmp_path))
    for a, b in zip(plain, indexed, strict=True):
        assert (a.keys, a.supervision.alignment.tolist()) == (
            b.keys,
            b.supervision.alignment.tolist(),
        )


def test_stale_and_damaged_indexes_are_made_again(scored, tmp_path, caplog):
    def write(examples):
        records = {f"k{i}": example for i, example in enumerate(examples)}
        chainlat.write_table(f"ark,scp:{tmp_path}/a,{tmp_path}/a.scp", chainlat.EXAMPLE, records)
        os.utime(tmp_path / "a.scp", (0, 0))

    def check():
        indexed = EgsDataset(tmp_path / "a.scp", 2, index_folder=tmp_path / "index")
        assert contents(indexed) == contents(EgsDataset(tmp_path / "a.scp", 2))

    write(scored.examples[:1])
    check()
    write(
        [
            next(
                e
                for e, n in zip(scored.examples, scored.lengths, strict=True)
                if n != scored.lengths[0]
            )
        ]
    )
    check()
    assert not caplog.messages
    (index,) = (tmp_path / "index").iterdir()
    index.write_bytes(index.read_bytes()[:-20])
    check()
    assert "making it again" in caplog.text


def test_what_cannot_be_indexed_is_refused(sample, tmp_path):
    (tmp_path / "a.gz").write_bytes(gzip.compress((sample / "egs.ark").read_bytes(), 1))
    (tmp_path / "a.scp").write_text(f"a touch {tmp_path}/ran |\n")
    for table in (tmp_path / "a.gz", tmp_path / "a.scp", f"ark:touch {tmp_path}/ran |"):
        with pytest.raises(chainlat.UnsupportedError, match="cannot be indexed"):
            list(EgsDataset(table, 2, index_folder=tmp_path / "index"))
    assert not (tmp_path / "ran").exists()
