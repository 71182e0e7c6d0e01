// Kaldi's `lang` folder, with the files that utils/prepare_lang.sh writes.
#ifndef CHL_LANG_LANG_FOLDER_H
#define CHL_LANG_LANG_FOLDER_H

#include "lang/lang.h"

// Nothing is written unless the dictionary is sound. Other files of the folder, such as G.fst,
// stay.
CHL_MUST_USE chl_status chl_make_lang_folder(const char *folder, const char *dictionary_folder,
                                             const char *oov, const chl_lang_options *options);

#endif
