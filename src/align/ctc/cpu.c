// The forward pass keeps no back pointers, only a checkpoint of the scores every K frames. A path
// moves at most one place a frame, so the way back through K frames needs only the K + 1 places up
// to where it is, which are computed again. With K near the root of the T frames, memory is
// O(L sqrt(T)) for L targets, and the second pass is a small part of the first.
#include "align/ctc/cpu.h"

#include <string.h>

#include "align/ctc/trellis.h"
#include "base/interrupt.h"
#include "base/macros.h"

// The workspace, in floats. A row has padding, whose last item is `target[-1]`, and then its two
// arrays.
typedef struct {
  int32_t interval;    // K.
  size_t width, band;  // The padded places of a checkpoint, and of a row that is computed again.
  size_t checkpoints, recomputed, columns, skip_scores, end;
} layout;

static size_t row_size(size_t places) { return CHL_STEP_PADDING + 2 * places; }

static layout lay_out(int32_t frames, int32_t length) {
  layout parts = {.band = CHL_ROUND_UP((size_t)sqrt(frames) / 2 + 1, CHL_STEP_PADDING)};
  parts.interval = (int32_t)parts.band - 1;
  parts.width = CHL_ROUND_UP((size_t)length + 1, CHL_STEP_PADDING);
  parts.recomputed = ((size_t)(frames / parts.interval) + 2) * row_size(parts.width);
  parts.columns = parts.recomputed + parts.band * row_size(parts.band);
  // A band may begin at any place, and is read to the end of its last vector.
  parts.skip_scores = parts.columns + parts.width + CHL_STEP_PADDING;
  parts.end = parts.skip_scores + parts.width + CHL_STEP_PADDING;
  return parts;
}

size_t chl_ctc_align_cpu_workspace(const chl_ctc_align_call *call) {
  return lay_out(call->frames, call->target_width).end * sizeof(float);
}

typedef struct {
  const chl_ctc_align_call *call;
  chl_trellis_step *step;
  layout parts;
  chl_ctc_sequence sequence;
  chl_trellis_places places;
} pass;

static chl_trellis_row row_at(const pass *self, size_t offset, size_t places, int32_t index) {
  float *row = (float *)self->call->workspace + offset + (size_t)index * row_size(places);
  row[CHL_STEP_PADDING - 1] = -INFINITY;
  return (chl_trellis_row){row + CHL_STEP_PADDING + places, row + CHL_STEP_PADDING};
}

// The scores before frame index * K.
static chl_trellis_row checkpoint(const pass *self, int32_t index) {
  return row_at(self, self->parts.checkpoints, self->parts.width, index);
}

static chl_trellis_row recomputed(const pass *self, int32_t index) {
  return row_at(self, self->parts.recomputed, self->parts.band, index);
}

static bool take_frame(const pass *self, chl_trellis_row out, chl_trellis_row in,
                       const chl_trellis_places *places, int32_t frame) {
  const float *row = self->sequence.log_probs + frame * self->call->log_probs.frame_stride;
  const float blank = row[self->call->blank];
  return self->step(out, in, places, row, blank) && blank < INFINITY;
}

static bool read_targets(pass *self) {
  const chl_ctc_sequence *sequence = &self->sequence;
  int32_t *columns = (int32_t *)self->call->workspace + self->parts.columns;
  float *skip_scores = (float *)self->call->workspace + self->parts.skip_scores;
  self->places = (chl_trellis_places){columns, skip_scores, sequence->length + 1};
  for (int32_t i = 0; i < sequence->length + 1 + CHL_STEP_PADDING; i++) {
    columns[i] = i < sequence->length ? sequence->targets[i] : self->call->blank;
    skip_scores[i] = i > 0 && columns[i] != columns[i - 1] ? 0 : -INFINITY;
    if (i < sequence->length && !chl_is_target(self->call, columns[i])) return false;
  }
  return true;
}

static chl_status go_forward(int32_t *status, chl_trellis_state *end, const pass *self) {
  chl_trellis_row row = checkpoint(self, 0);
  for (size_t i = 0; i < self->parts.width; i++) row.blank[i] = row.target[i] = -INFINITY;
  row.blank[0] = 0;
  *status = CHL_SEQUENCE_NOT_FINITE;
  for (int32_t frame = 0, saved = 0; frame < self->sequence.frames; frame++) {
    const chl_trellis_row before = row;
    if (frame == saved * self->parts.interval) row = checkpoint(self, ++saved);
    if (!take_frame(self, row, before, &self->places, frame)) return CHL_OK;
    if (frame % 1024 == 1023) CHL_TRY(chl_check_interrupt());
  }
  const int32_t length = self->sequence.length;
  const bool is_blank = row.blank[length] > row.target[length - 1];
  *end = (chl_trellis_state){length - !is_blank, is_blank};
  *status = is_blank || row.target[length - 1] > -INFINITY ? CHL_SEQUENCE_OK : CHL_SEQUENCE_NO_PATH;
  return CHL_OK;
}

// Labels frames [begin, end), which follow a checkpoint, and moves `state` back over them.
static void go_back(const pass *self, chl_trellis_state *state, int32_t begin, int32_t end) {
  const int32_t first = CHL_MAX(state->place - self->parts.interval, 0);
  const chl_trellis_places places = {self->places.columns + first, self->places.skip_scores + first,
                                     state->place - first + 1};
  const chl_trellis_row saved = checkpoint(self, begin / self->parts.interval);
  chl_trellis_row row = recomputed(self, 0);
  for (int32_t i = 0; (size_t)i < self->parts.band; i++) {
    row.blank[i] = i < places.count ? saved.blank[first + i] : -INFINITY;
    row.target[i] = i < places.count ? saved.target[first + i] : -INFINITY;
  }
  for (int32_t frame = begin; frame < end - 1; frame++) {
    const chl_trellis_row before = row;
    row = recomputed(self, frame - begin + 1);
    take_frame(self, row, before, &places, frame);
  }
  for (int32_t frame = end - 1; frame >= begin; frame--) {
    const int32_t i = state->place - first;
    self->sequence.labels[frame] = state->is_blank ? self->call->blank : places.columns[i];
    row = recomputed(self, frame - begin);
    const float left = row.target[i - 1];
    chl_move_back(state, state->is_blank ? chl_blank_move(row.blank[i], left)
                                         : chl_target_move(row.target[i], row.blank[i],
                                                           left + places.skip_scores[i]));
  }
}

static chl_status align_sequence(int32_t *status, pass *self) {
  *status = CHL_SEQUENCE_BAD_SHAPE;
  if (!chl_lengths_fit(self->call, &self->sequence) || !read_targets(self)) return CHL_OK;
  chl_trellis_state state = {0};
  CHL_TRY(go_forward(status, &state, self));
  const int32_t interval = self->parts.interval;
  for (int32_t end = self->sequence.frames; *status == CHL_SEQUENCE_OK && end > 0;) {
    const int32_t begin = (end - 1) / interval * interval;
    go_back(self, &state, begin, end);
    end = begin;
  }
  return CHL_OK;
}

chl_status chl_ctc_align_on_cpu(const chl_ctc_align_call *call, chl_trellis_step *step) {
  pass self = {.call = call, .step = step, .parts = lay_out(call->frames, call->target_width)};
  for (int32_t i = 0; i < call->sequences; i++) {
    self.sequence = chl_ctc_sequence_of(call, i);
    CHL_TRY(align_sequence(&call->statuses[i], &self));
    for (int32_t frame = 0; frame < call->frames; frame++) {
      chl_finish_frame(call, &self.sequence, call->statuses[i], frame);
    }
  }
  return CHL_OK;
}
