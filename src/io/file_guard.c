#include "io/file_guard.h"

#include <pthread.h>
#include <unistd.h>

#include "base/intern.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static chl_file_guard *inputs, *outputs;
static bool is_program, has_standard_input;
static chl_file_id standard_output;
static chl_intern kept_inputs;

static void take_mutex(void) { pthread_mutex_lock(&mutex); }
static void unlock(void) { pthread_mutex_unlock(&mutex); }
static void lock_across_forks(void) { pthread_atfork(take_mutex, unlock, unlock); }

static void lock(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, lock_across_forks);
  take_mutex();
}

static chl_file_id id_of(const struct stat *file) {
  return (chl_file_id){file->st_dev, file->st_ino};
}

static bool is_same(chl_file_id id, const struct stat *file) {
  return id.device == file->st_dev && id.inode == file->st_ino;
}

static chl_file_guard *find(chl_file_guard *list, const struct stat *file) {
  for (chl_file_guard *guard = list; guard != NULL; guard = guard->next) {
    for (size_t i = 0; i < guard->files.size; i++) {
      if (is_same(guard->files.data[i], file)) return guard;
    }
  }
  return NULL;
}

static chl_status add(chl_file_guard **list, chl_file_guard *guard, const struct stat *file) {
  CHL_TRY(chl_vec_push(&guard->files, id_of(file)));
  if (guard->link != NULL) return CHL_OK;
  guard->next = *list;
  guard->link = list;
  if (*list != NULL) (*list)->link = &guard->next;
  *list = guard;
  return CHL_OK;
}

static chl_status refuse(void) {
  return chl_fail(CHL_INVALID, "it is both an input and an output; write to another file");
}

static chl_status add_input(chl_file_guard *guard, const struct stat *file) {
  chl_file_guard *output = find(outputs, file);
  if (output != NULL && output->intact) {
    output->wanted_as_input = true;
    return refuse();
  }
  if (!is_program) return add(&inputs, guard, file);
  if (is_same(standard_output, file)) return refuse();
  const chl_file_id id = id_of(file);
  int32_t place;
  return chl_intern_add(&place, &kept_inputs, &id, sizeof id);
}

chl_status chl_guard_input(chl_file_guard *guard, const struct stat *file) {
  if (!S_ISREG(file->st_mode)) return CHL_OK;
  lock();
  const chl_status status = add_input(guard, file);
  unlock();
  return status;
}

static chl_status add_output(chl_file_guard *guard, const struct stat *file) {
  const chl_file_id id = id_of(file);
  // An empty file may be a new one, with the inode of an input that has since been deleted.
  const bool was_read = file->st_size > 0 && chl_intern_find(&kept_inputs, &id, sizeof id) >= 0;
  if (was_read || find(inputs, file) != NULL) return refuse();
  if (find(outputs, file) != NULL) return chl_fail(CHL_INVALID, "it is already open as an output");
  guard->intact = true;
  return add(&outputs, guard, file);
}

chl_status chl_guard_output(chl_file_guard *guard, const struct stat *file) {
  if (!S_ISREG(file->st_mode)) return CHL_OK;
  lock();
  const chl_status status = add_output(guard, file);
  unlock();
  return status;
}

chl_status chl_guard_overwrite(chl_file_guard *guard) {
  lock();
  const bool wanted_as_input = guard->wanted_as_input;
  guard->intact = wanted_as_input;
  unlock();
  return wanted_as_input ? refuse() : CHL_OK;
}

void chl_file_guard_clear(chl_file_guard *guard) {
  if (guard->files.size > 0) {
    lock();
    *guard->link = guard->next;
    if (guard->next != NULL) guard->next->link = guard->link;
    unlock();
  }
  chl_vec_clear(&guard->files);
  *guard = (chl_file_guard){0};
}

chl_status chl_guard_standard_input(void) {
  lock();
  const bool taken = has_standard_input;
  has_standard_input = is_program;
  unlock();
  return taken ? chl_fail(CHL_INVALID, "only one input can come from it") : CHL_OK;
}

void chl_guard_as_program(void) {
  struct stat file;
  lock();
  is_program = true;
  if (fstat(STDOUT_FILENO, &file) == 0) standard_output = id_of(&file);
  unlock();
}

void chl_guard_as_library(void) {
  lock();
  is_program = has_standard_input = false;
  chl_intern_clear(&kept_inputs);
  unlock();
}
