#include "io/claim.h"

#include <pthread.h>
#include <unistd.h>

#include "base/intern.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static chl_claim *inputs, *outputs;
static bool is_program, has_standard_input;
static chl_file_id standard_output;
static chl_intern kept_inputs;

static void take_mutex(void) { pthread_mutex_lock(&mutex); }
static void unlock(void) { pthread_mutex_unlock(&mutex); }
static void guard_forks(void) { pthread_atfork(take_mutex, unlock, unlock); }

static void lock(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, guard_forks);
  take_mutex();
}

static chl_file_id id_of(const struct stat *file) {
  return (chl_file_id){file->st_dev, file->st_ino};
}

static bool is_same(chl_file_id id, const struct stat *file) {
  return id.device == file->st_dev && id.inode == file->st_ino;
}

static chl_claim *find(chl_claim *list, const struct stat *file) {
  for (chl_claim *claim = list; claim != NULL; claim = claim->next) {
    for (size_t i = 0; i < claim->files.size; i++) {
      if (is_same(claim->files.data[i], file)) return claim;
    }
  }
  return NULL;
}

static chl_status add(chl_claim **list, chl_claim *claim, const struct stat *file) {
  CHL_TRY(chl_vec_push(&claim->files, id_of(file)));
  if (claim->link != NULL) return CHL_OK;
  claim->next = *list;
  claim->link = list;
  if (*list != NULL) (*list)->link = &claim->next;
  *list = claim;
  return CHL_OK;
}

static chl_status refuse(void) {
  return chl_fail(CHL_INVALID, "it is both an input and an output; write to another file");
}

static chl_status add_input(chl_claim *claim, const struct stat *file) {
  chl_claim *output = find(outputs, file);
  if (output != NULL && output->intact) {
    output->contested = true;
    return refuse();
  }
  if (!is_program) return add(&inputs, claim, file);
  if (is_same(standard_output, file)) return refuse();
  const chl_file_id id = id_of(file);
  int32_t place;
  return chl_intern_add(&place, &kept_inputs, &id, sizeof id);
}

chl_status chl_claim_input(chl_claim *claim, const struct stat *file) {
  if (!S_ISREG(file->st_mode)) return CHL_OK;
  lock();
  const chl_status status = add_input(claim, file);
  unlock();
  return status;
}

static chl_status add_output(chl_claim *claim, const struct stat *file) {
  const chl_file_id id = id_of(file);
  // An empty file may be a new one, with the inode of an input that has since been deleted.
  const bool was_read = file->st_size > 0 && chl_intern_find(&kept_inputs, &id, sizeof id) >= 0;
  if (was_read || find(inputs, file) != NULL) return refuse();
  if (find(outputs, file) != NULL) return chl_fail(CHL_INVALID, "it is already open as an output");
  claim->intact = true;
  return add(&outputs, claim, file);
}

chl_status chl_claim_output(chl_claim *claim, const struct stat *file) {
  if (!S_ISREG(file->st_mode)) return CHL_OK;
  lock();
  const chl_status status = add_output(claim, file);
  unlock();
  return status;
}

chl_status chl_claim_overwrite(chl_claim *claim) {
  lock();
  const bool contested = claim->contested;
  claim->intact = contested;
  unlock();
  return contested ? refuse() : CHL_OK;
}

void chl_claim_clear(chl_claim *claim) {
  if (claim->files.size > 0) {
    lock();
    *claim->link = claim->next;
    if (claim->next != NULL) claim->next->link = claim->link;
    unlock();
  }
  chl_vec_clear(&claim->files);
  *claim = (chl_claim){0};
}

chl_status chl_claim_standard_input(void) {
  lock();
  const bool taken = has_standard_input;
  has_standard_input = is_program;
  unlock();
  return taken ? chl_fail(CHL_INVALID, "only one input can come from it") : CHL_OK;
}

void chl_claim_as_program(void) {
  struct stat file;
  lock();
  is_program = true;
  if (fstat(STDOUT_FILENO, &file) == 0) standard_output = id_of(&file);
  unlock();
}

void chl_claim_as_library(void) {
  lock();
  is_program = has_standard_input = false;
  chl_intern_clear(&kept_inputs);
  unlock();
}
