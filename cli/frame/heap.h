#ifndef CLI_HEAP_H
#define CLI_HEAP_H

// For a command that holds thousands of records, and would otherwise spend as long on page faults
// as on its work. Both are only advice: where it cannot be followed, nothing changes.

// Asks the C library to keep freed memory, and to grow the heap in large steps.
void cli_expect_large_heap(void);
// To be called after each record. Has the kernel supply all of the latest step in one call.
void cli_supply_heap(void);

#endif
