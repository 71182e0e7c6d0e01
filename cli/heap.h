#ifndef CLI_HEAP_H
#define CLI_HEAP_H

// For a command that holds thousands of records, and would otherwise spend as long on page faults
// as on its work. Asks the C library to keep freed memory, and the kernel for huge pages. It is
// only advice: untouched memory costs nothing, and where it cannot be followed nothing changes.
void cli_expect_large_heap(void);

#endif
