// Each thread reads a record into a ring of slots, transforms it, and then emits whatever is ready
// at the head of the ring. The ring lets quick records overtake a slow one, within bounded memory.
// A job with a batch step instead fills the slots, and takes them through each step together.
#include "frame/records.h"

#include <pthread.h>

#include "base/log.h"
#include "base/pool.h"
#include "frame/command.h"

enum { SLOTS_PER_THREAD = 4 };

typedef struct {
  cli_record record;
  chl_chars key;
  bool ready;         // Transformed, and waiting to be emitted.
  bool unreadable;    // The failure is the reader's.
  chl_status status;  // Of the steps so far.
  chl_failure failure;
} slot;

typedef struct {
  const cli_job *job;
  chl_reader *reader;
  chl_arena arena;
  slot *slots;
  size_t num_slots;

  pthread_mutex_t lock;  // Guards all below, and each slot's `ready`.
  pthread_cond_t changed;
  bool reading, emitting, input_ended, stopped;
  size_t num_taken, num_emitted;

  cli_counts counts;  // These belong to the thread that is emitting.
  chl_failure failure;
} loop;

static chl_status run_step(cli_step *step, const cli_job *job, const cli_record *record) {
  if (step == NULL) return CHL_OK;
  return chl_context(step(job->context, record), "%s: key %s", job->rspecifier, record->key);
}

static bool is_skippable(chl_status status) { return status == CHL_INVALID || status == CHL_LIMIT; }

static chl_status read_record(slot *into, const loop *self) {
  const char *key;
  CHL_TRY(chl_reader_next(&key, into->record.input, self->reader));
  CHL_TRY(chl_vec_assign(&into->key, key, strlen(key) + 1));
  into->record.key = into->key.data;
  return CHL_OK;
}

static void prepare_record(slot *into, const loop *self) {
  into->status = read_record(into, self);
  into->unreadable = into->status != CHL_OK;
  if (!into->unreadable) into->status = run_step(self->job->prepare, self->job, &into->record);
  into->failure.status = CHL_OK;
  chl_failure_keep(&into->failure, into->status);
}

static void transform_record(slot *taken, const cli_job *job) {
  if (taken->status != CHL_OK) return;
  taken->status = run_step(job->transform, job, &taken->record);
  chl_failure_keep(&taken->failure, taken->status);
}

// Called, and returns, with the lock held. Returns NULL when there is nothing more to read.
static slot *take_record(loop *self) {
  while (!self->input_ended && !self->stopped &&
         (self->reading || self->num_taken - self->num_emitted == self->num_slots)) {
    pthread_cond_wait(&self->changed, &self->lock);
  }
  if (self->input_ended || self->stopped) return NULL;
  slot *taken = &self->slots[self->num_taken % self->num_slots];
  taken->record.index = self->num_taken++;
  self->reading = true;
  pthread_mutex_unlock(&self->lock);
  prepare_record(taken, self);
  pthread_mutex_lock(&self->lock);
  self->reading = false;
  self->input_ended = taken->unreadable;
  pthread_cond_broadcast(&self->changed);
  return taken;
}

static chl_status emit_record(loop *self, const slot *head) {
  if (head->unreadable) return chl_failure_raise(&head->failure);
  self->counts.read++;
  if (head->status == CHL_END) return CHL_OK;
  if (self->job->skip_bad_records && is_skippable(head->status)) {
    chl_warn("%s", head->failure.message);
    self->counts.failed++;
    return CHL_OK;
  }
  CHL_TRY(chl_failure_raise(&head->failure));
  CHL_TRY(run_step(self->job->emit, self->job, &head->record));
  self->counts.done++;
  return CHL_OK;
}

// Called, and returns, with the lock held.
static void emit_ready_records(loop *self) {
  while (!self->emitting && !self->stopped) {
    slot *head = &self->slots[self->num_emitted % self->num_slots];
    if (!head->ready) return;
    self->emitting = true;
    pthread_mutex_unlock(&self->lock);
    chl_failure_keep(&self->failure, emit_record(self, head));
    pthread_mutex_lock(&self->lock);
    self->emitting = head->ready = false;
    self->stopped = self->failure.status != CHL_OK;
    self->num_emitted++;
    pthread_cond_broadcast(&self->changed);
  }
}

static chl_status work(void *context, size_t index, int worker) {
  (void)index, (void)worker;
  loop *self = context;
  pthread_mutex_lock(&self->lock);
  for (slot *taken = take_record(self); taken != NULL; taken = take_record(self)) {
    pthread_mutex_unlock(&self->lock);
    transform_record(taken, self->job);
    pthread_mutex_lock(&self->lock);
    taken->ready = true;
    emit_ready_records(self);
  }
  pthread_mutex_unlock(&self->lock);
  return CHL_OK;
}

static chl_status transform_slot(void *context, size_t index, int worker) {
  (void)worker;
  loop *self = context;
  transform_record(&self->slots[index], self->job);
  return CHL_OK;
}

static chl_status work_in_batches(loop *self, chl_pool *pool) {
  const cli_batch_step *step = &self->job->batch;
  cli_record *prepared = chl_arena_array(&self->arena, cli_record, self->num_slots);
  CHL_TRY(self->arena.status);
  while (!self->input_ended) {
    size_t count = 0, num_prepared = 0;
    for (bool has_space = true; has_space && count < self->num_slots && !self->input_ended;) {
      slot *next = &self->slots[count++];
      next->record.index = self->num_taken++;
      prepare_record(next, self);
      self->input_ended = next->unreadable;
      if (next->status != CHL_OK) continue;
      prepared[num_prepared++] = next->record;
      has_space = step->has_space(step->context, &next->record);
    }
    CHL_TRY(step->run(step->context, prepared, num_prepared));
    CHL_TRY(chl_pool_run(pool, count, transform_slot, self));
    for (size_t i = 0; i < count; i++) CHL_TRY(emit_record(self, &self->slots[i]));
  }
  return CHL_OK;
}

static chl_status run_loop(loop *self, chl_pool **pool) {
  const cli_job *job = self->job;
  const size_t num_threads = job->num_threads > 1 ? (size_t)job->num_threads : 1;
  size_t num_slots = num_threads == 1 ? 1 : SLOTS_PER_THREAD * num_threads;
  if (job->batch.run != NULL) num_slots = job->batch.max_records;
  self->slots = chl_arena_array(&self->arena, slot, num_slots);
  CHL_TRY(self->arena.status);
  for (; self->num_slots < num_slots; self->num_slots++) {
    cli_record *record = &self->slots[self->num_slots].record;
    record->input = chl_arena_alloc(&self->arena, 1, job->codec->size);
    record->work = chl_arena_alloc(&self->arena, 1, job->work_size);
    CHL_TRY(self->arena.status);
  }
  CHL_TRY(chl_reader_open(&self->reader, job->rspecifier, job->codec, CLI_IO_FLAGS));
  CHL_TRY(chl_pool_new(pool, (int)num_threads));
  if (job->batch.run != NULL) return work_in_batches(self, *pool);
  CHL_TRY(chl_pool_run(*pool, num_threads, work, self));
  return chl_failure_raise(&self->failure);
}

chl_status cli_run_job(cli_counts *counts, const cli_job *job) {
  loop self = {.job = job, .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
  chl_pool *pool = NULL;
  const chl_status status = run_loop(&self, &pool);
  chl_pool_free(pool);
  for (size_t i = 0; i < self.num_slots; i++) {
    if (job->codec->clear != NULL) job->codec->clear(self.slots[i].record.input);
    if (job->clear_work != NULL) job->clear_work(self.slots[i].record.work);
    chl_vec_clear(&self.slots[i].key);
  }
  chl_arena_clear(&self.arena);
  *counts = self.counts;
  return chl_reader_close(self.reader, status);
}

chl_status cli_open_optional_lookup(chl_lookup **out, const char *rspecifier,
                                    const chl_codec *codec) {
  return *rspecifier == '\0' ? CHL_OK : chl_lookup_open(out, rspecifier, codec, CLI_IO_FLAGS);
}

chl_status cli_look_up(const void **object, chl_lookup *lookup, const char *key) {
  const chl_status status = chl_lookup_find(object, lookup, key);
  return is_skippable(status) ? CHL_FORMAT : status;
}
