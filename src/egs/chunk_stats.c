#include "egs/chunk_stats.h"

#include "base/log.h"
#include "base/macros.h"
#include "io/output.h"

void chl_chunk_stats_clear(chl_chunk_stats *stats) {
  chl_vec_clear(&stats->widths);
  *stats = (chl_chunk_stats){0};
}

chl_status chl_chunk_stats_add(chl_chunk_stats *stats, const chl_chunks *chunks,
                               int32_t num_frames) {
  stats->num_utterances++;
  stats->input_frames += num_frames;
  int32_t end = 0;
  for (size_t i = 0; i < chunks->size; i++) {
    const chl_chunk chunk = chunks->data[i];
    CHL_TRY(chl_tally_length(&stats->widths, chunk.num_frames, 1));
    stats->num_chunks++;
    stats->chunk_frames += chunk.num_frames;
    stats->overlap_frames += CHL_MAX(end - chunk.first_frame, 0);
    end = chunk.first_frame + chunk.num_frames;
  }
  return CHL_OK;
}

static double percent(int64_t part, int64_t whole) { return 100 * (double)part / (double)whole; }

static chl_status log_widths(const chl_chunk_stats *stats) {
  chl_output list = {0};
  for (size_t i = 0; i < stats->widths.size; i++) {
    const chl_length_count width = stats->widths.data[i];
    chl_output_printf(&list, "%s%d = %.4g%%", i > 0 ? ", " : "", width.frames,
                      percent(width.frames * width.count, stats->chunk_frames));
  }
  if (list.status == CHL_OK) {
    chl_info("Share of the frames, by chunk width: %.*s", (int)list.buffer.size,
             (const char *)list.buffer.data);
  }
  chl_vec_clear(&list.buffer);
  return list.status;
}

// Kaldi's steps/nnet3/chain2/get_raw_egs.sh looks for "Split ... into N chunks" and "Average chunk
// length was N frames".
chl_status chl_chunk_stats_log(const chl_chunk_stats *stats) {
  chl_info("Split %lld utterances (%lld frames) into %lld chunks.",
           (long long)stats->num_utterances, (long long)stats->input_frames,
           (long long)stats->num_chunks);
  if (stats->num_chunks == 0) return CHL_OK;
  chl_info(
      "Average chunk length was %.1f frames. Chunks cover %.4g%% of the input, and repeat %.4g%%.",
      (double)stats->chunk_frames / (double)stats->num_chunks,
      percent(stats->chunk_frames - stats->overlap_frames, stats->input_frames),
      percent(stats->overlap_frames, stats->input_frames));
  return stats->widths.size > 1 ? log_widths(stats) : CHL_OK;
}
