#include "api/memory_report.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/number.h"
#include "chainlat/profile.h"
#include "prof/peak.h"

typedef struct {
  chl_output *csv;
  chl_output warnings;  // Each ends in a zero byte. They wait until the ledger is unlocked.
} report;

// A spreadsheet takes a cell such as "=A1" or "1:30" for a formula or a time, even in quotes.
static bool stays_text(const char *name) {
  const unsigned char first = (unsigned char)name[0];
  return (first >= 'a' && first <= 'z') || (first >= 'A' && first <= 'Z') || first == '_' ||
         first >= 0x80;
}

static void put_name(chl_output *out, const char *name) {
  chl_output_text(out, stays_text(name) ? "\"" : "\"'");
  for (; *name != '\0'; name++) {
    if (*name == '"') chl_output_char(out, '"');
    chl_output_char(out, *name);
  }
  chl_output_char(out, '"');
}

static void put_row(chl_output *out, int32_t device, const chl_holding *row) {
  char device_name[CHL_NUMBER_SIZE] = "cpu";
  if (device != CHL_DEVICE_CPU) chl_format_int(device_name, device);
  put_name(out, row->name);
  chl_output_printf(out, ",\"%" PRIu64 "\",\"%s\",\"%" PRIu64 "\",\"%d\"\n", row->requested,
                    device_name, row->actual, (row->flags & CHL_MEMORY_REUSED) != 0);
}

static void put_amendment(report *to, int32_t device, const chl_peak *peak) {
  const bool answered = peak->uncharged.status == CHL_OK;
  if (answered && peak->charged >= peak->total) {
    const uint64_t beyond = peak->charged - peak->total;
    put_row(to->csv, device,
            &(chl_holding){.name = "nvml_amend", .requested = beyond, .actual = beyond});
    return;
  }
  chl_output_printf(to->csv, "\"nvml_amend\",\"unknown\",\"%d\",\"unknown\",\"0\"\n", device);
  chl_output_printf(&to->warnings, "nvml_amend is unknown for GPU %d: ", device);
  if (answered) {
    char charged[CHL_NUMBER_SIZE], total[CHL_NUMBER_SIZE];
    chl_output_printf(&to->warnings,
                      "NVML charges this process with %s, less than the %s recorded; in a "
                      "container, try --pid=host",
                      chl_format_size(charged, peak->charged), chl_format_size(total, peak->total));
  } else {
    chl_output_text(&to->warnings, peak->uncharged.message);
  }
  chl_output_char(&to->warnings, '\0');
}

static void put_peak(void *context, int32_t device, const chl_peak *peak) {
  report *to = context;
  for (size_t i = 0; i < peak->rows.size; i++) put_row(to->csv, device, &peak->rows.data[i]);
  if (device != CHL_DEVICE_CPU) put_amendment(to, device, peak);
}

static chl_status write_report(report *to) {
  chl_output_text(to->csv,
                  "\"Attribute Name\",\"Requested Size\",\"Device\",\"Actual Size\",\"Reuse?\"\n");
  CHL_TRY(chl_ledger_visit_peaks(put_peak, to));
  CHL_TRY(to->warnings.status);
  const char *warnings = (const char *)to->warnings.buffer.data;
  for (size_t at = 0; at < to->warnings.buffer.size; at += strlen(warnings + at) + 1) {
    chl_warn("%s", warnings + at);
  }
  return to->csv->status;
}

chl_status chl_memory_report_write(chl_output *out) {
  report to = {.csv = out};
  return chl_output_close(&to.warnings, write_report(&to));
}
