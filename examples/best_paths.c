// Prints the best paths of each lattice in a table, through the installed library:
//
//   cc best_paths.c $(pkg-config --cflags --libs chainlat) -o best_paths
//   ./best_paths ark:data/sample/lat.ark
#include <chainlat/chainlat.h>
#include <stdio.h>

enum { PATHS_PER_LATTICE = 3 };

static chl_status print_paths(const char *key, const chl_fst *lattice) {
  chl_nbest *search = NULL;
  chl_status status = chl_nbest_new(&search, lattice);
  for (int rank = 1; status == CHL_OK && rank <= PATHS_PER_LATTICE; rank++) {
    chl_path path = {.size = sizeof path};
    status = chl_nbest_next(&path, search);
    if (status != CHL_OK) break;
    printf("%s-%d %.2f", key, rank, path.graph_cost + path.acoustic_cost);
    for (size_t i = 0; i < path.num_words; i++) printf(" %d", path.words[i]);
    printf("\n");
  }
  chl_nbest_free(search);
  return status == CHL_END ? CHL_OK : status;
}

int main(int argc, char **argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: %s LATTICE-RSPECIFIER\n", argv[0]);
    return 2;
  }
  chl_fst *lattice = NULL;
  chl_lattice_reader *reader = NULL;
  chl_status status = chl_lattice_new(&lattice);
  if (status == CHL_OK) status = chl_lattice_reader_open(&reader, argv[1], 0);
  while (status == CHL_OK) {
    const char *key = NULL;
    status = chl_lattice_reader_next(&key, lattice, reader);
    if (status == CHL_OK) status = print_paths(key, lattice);
  }
  if (status != CHL_END) fprintf(stderr, "%s\n", chl_error_message());

  const chl_status closed = chl_lattice_reader_close(reader);
  if (status == CHL_END && closed != CHL_OK) fprintf(stderr, "%s\n", chl_error_message());
  chl_lattice_free(lattice);
  return status == CHL_END && closed == CHL_OK ? 0 : 1;
}
