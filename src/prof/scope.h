// The scopes that a caller has opened on this thread; see chl_scope_open.
#ifndef CHL_PROF_SCOPE_H
#define CHL_PROF_SCOPE_H

// Allocates "outer:inner:name". Outside all scopes, a name with no scope of its own gets "caller".
char *chl_scoped_name(const char *name);

#endif
