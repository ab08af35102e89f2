// Standard output and standard error. cli/render/ makes the text, and this writes it.
#pragma once

#include <cstddef>
#include <string_view>

#include "ipc/control/messages/common.h"
#include "ipc/control/messages/json.h"

namespace ibemu::cli {

/// Writes "ibemu: MESSAGE" to standard error, as one line and as printable() has it.
void complain(std::string_view message);

/// Warns of each site that has no share in a merged reply.
void warn_of_missing_sites(const ipc::SiteList& sites);

/// Returns the width of standard output in columns. For a file or a pipe, that is SIZE_MAX.
std::size_t output_width();

/// Writes text to standard output as it is, so other people's text must have been made printable.
void print_text(std::string_view text);

/// Writes only ASCII, since JSON need not escape every character that commands a terminal.
void print_json(const ipc::JsonValue& value);

/// Throws unless all that has been printed could be written.
void finish_output();

}  // namespace ibemu::cli
