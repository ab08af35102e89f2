#pragma once

#include <nlohmann/json_fwd.hpp>

#include "cli/render/text.h"

namespace ibemu::cli {

/// Writes one line to standard error.
void complain(std::string_view message);

/// Says which sites have no share in a reply, if any.
void warn_of_missing_sites(const nlohmann::json& reply);

/// The terminal's width. A file or a pipe has no limit.
std::size_t output_width();

/// Prints `text` as printable() has it, in lines that fit.
void print_paragraph(std::string_view text);

/// Prints only ASCII, since JSON need not escape every character that commands a terminal.
void print_json(const nlohmann::json& value);

/// Throws unless all that has been printed could be written.
void finish_output();

}  // namespace ibemu::cli
