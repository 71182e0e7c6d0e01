#include "base/letters.h"

#include <locale.h>
#include <pthread.h>
#include <wctype.h>

#include "base/macros.h"

static locale_t unicode;

static void open_unicode(void) { unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0); }

// The caller's locale must not decide what matches.
static bool knows_unicode(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, open_unicode);
  return unicode != (locale_t)0;
}

int32_t chl_capital_letter(int32_t letter) {
  if (letter < 0x80) return letter >= 'a' && letter <= 'z' ? letter - 'a' + 'A' : letter;
  return knows_unicode() ? (int32_t)towupper_l((wint_t)letter, unicode) : letter;
}

int32_t chl_small_letter(int32_t letter) {
  if (letter < 0x80) return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
  return knows_unicode() ? (int32_t)towlower_l((wint_t)letter, unicode) : letter;
}

int32_t chl_letter_in_case(int32_t letter, chl_letter_case in_case) {
  if (in_case == CHL_AS_WRITTEN) return letter;
  return in_case == CHL_CAPITALS ? chl_capital_letter(letter) : chl_small_letter(letter);
}

chl_status chl_text_in_case(chl_chars *out, const char *text, chl_letter_case in_case) {
  for (out->size = 0; *text != '\0';) {
    const int32_t letter = chl_next_letter(&text);
    CHL_TRY(letter == CHL_NOT_UTF8 ? chl_vec_push(out, text[-1])
                                   : chl_append_letter(out, chl_letter_in_case(letter, in_case)));
  }
  CHL_TRY(chl_vec_push(out, '\0'));
  out->size--;
  return CHL_OK;
}

const char *chl_case_name(chl_letter_case in_case) {
  return in_case == CHL_CAPITALS ? "capitals" : "small letters";
}

// iswspace would not do: it leaves out the no-break spaces.
static bool is_space(int32_t letter) {
  if (letter < 0x80) return letter == ' ' || (letter >= '\t' && letter <= '\r');
  return letter == 0x85 || letter == 0xa0 || letter == 0x1680 ||
         (letter >= 0x2000 && letter <= 0x200a) || letter == 0x2028 || letter == 0x2029 ||
         letter == 0x202f || letter == 0x205f || letter == 0x3000;
}

const char *chl_next_written_word(const char **text) {
  const char *word = NULL;
  for (const char *next = *text; *next != '\0'; *text = next) {
    if (!is_space(chl_next_letter(&next))) {
      if (word == NULL) word = *text;
    } else if (word != NULL) {
      break;
    }
  }
  return word;
}

// iswpunct would not do: it also takes spoken signs, and the combining marks of Indic and Thai.
bool chl_is_punctuation(int32_t letter) {
  static const int32_t ranges[][2] = {
      {0x00a0, 0x00a1}, {0x00ab, 0x00ab}, {0x00ad, 0x00ad}, {0x00b4, 0x00b4}, {0x00b7, 0x00b7},
      {0x00bb, 0x00bb}, {0x00bf, 0x00bf},                                      // Latin-1
      {0x060c, 0x060c}, {0x061b, 0x061b}, {0x061f, 0x061f}, {0x06d4, 0x06d4},  // Arabic
      {0x0964, 0x0965},                                                        // Dandas
      {0x2000, 0x200b}, {0x200e, 0x202f}, {0x2039, 0x203a},  // Spaces, dashes and quotes
      {0x3000, 0x3002}, {0x3008, 0x3011}, {0x30fb, 0x30fb}, {0xfeff, 0xfeff},  // East Asian
      {0xff01, 0xff02}, {0xff08, 0xff09}, {0xff0c, 0xff0e}, {0xff1a, 0xff1b}, {0xff1f, 0xff1f},
  };
  if (letter < 0x80) return letter > 0 && strchr("!\"'()*,-./:;<>?[\\]^_`{|}~", letter) != NULL;
  for (size_t i = 0; i < CHL_COUNT(ranges); i++) {
    if (letter >= ranges[i][0] && letter <= ranges[i][1]) return true;
  }
  return false;
}

bool chl_is_apostrophe(int32_t letter) {
  return letter == '\'' || letter == 0x2019 || letter == 0x02bc;
}
