#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <span>

#include "cli/commands/commands.h"
#include "cli/commands/completion.h"
#include "cli/commands/manual.h"
#include "cli/render/output.h"
#include "fabric/faults/catalogue.h"
#include "topology/text.h"

namespace ibemu::cli {
namespace {

constexpr int kUsageError = 2;

struct Arguments {
  FabricChoice fabric;
  ProgramOptions program;
  std::vector<std::string> command;
  FaultRequest fault;
  ComposeOptions compose;
  StatusOptions status;
  std::optional<RouteEnds> route;
  std::uint16_t http_port = 0;
  std::string name;                    ///< Of a fault, a file or a site.
  std::optional<std::string> patient;  ///< The program for `doctor`.
  std::vector<std::string> ports;
  bool foreground = false;
  bool json = false;
  std::function<int()> action;
};

CLI::App& add_command(CLI::App& app, Arguments& arguments, const char* name, const char* help,
                      const std::function<int()>& action) {
  CLI::App& command = *app.add_subcommand(name, help);
  command
      .add_option("--fabric", arguments.fabric.name,
                  "The fabric's name or directory [$IBEMU_FABRIC, or 'default']")
      ->type_name("NAME");
  if (action) command.callback([&arguments, action] { arguments.action = action; });
  return command;
}

/// The bytes in a size, such as 64MiB. Nothing if it is no size, or too large.
std::optional<std::uint64_t> parse_size(const std::string& size) try {
  // A negative size would wrap round to one that is never reached.
  if (size.find('-') != std::string::npos) return std::nullopt;
  std::string bytes = without_leading_zeros(size);
  CLI::AsSizeValue(/*kb_is_1000=*/false)(bytes);
  return parse_number(bytes);
} catch (const CLI::ValidationError&) {
  return std::nullopt;
}

std::string in_bytes(const std::string& size) {
  if (const auto bytes = parse_size(size)) return std::to_string(*bytes);
  throw CLI::ValidationError(quote(size) +
                             " is not a size, such as 4096 or 64MiB; it must be whole, below "
                             "16EiB, and cannot be negative");
}

void take_size(CLI::Option& option) { option.transform(in_bytes)->type_name("SIZE"); }

/// The daemon takes these under the same names.
void add_fabric_options(CLI::App& command, FabricChoice& fabric) {
  const auto add = [&](const std::string& name, const char* value, const char* help) {
    const auto forward = [&fabric, name](const std::string& text) {
      if (text.empty()) throw CLI::ValidationError(name, "the value is empty");
      fabric.options.push_back(name + "=" + text);
    };
    return command.add_option_function<std::string>(name, forward, help)
        ->type_name(value)
        ->group("Fabric options");
  };
  add("--topology", "T",
      "star:N, fat-tree:LEAVES,SPINES,HOSTS_PER_LEAF, ring:N or a file [star:8]");
  add("--capture", "FILE", "Write all packets to a pcapng file");
  add("--faults", "FILE", "Run a scenario of faults");
  add("--seed", "N", "Decides the faults' random choices [0]")->check([](const std::string& text) {
    return parse_number(text) ? "" : quote(text) + " is not a whole number";
  });
  add("--allow-user", "UIDS", "Let other users in, such as 1000,1001")
      ->check([](const std::string& text) {
        const auto is_id = [](std::string_view id) {
          return parse_number(id).value_or(UINT32_MAX) < UINT32_MAX;
        };
        return std::ranges::all_of(split(text, ','), is_id)
                   ? ""
                   : quote(text) + " is not a list of user IDs, such as 1000,1001";
      });
  add("--sm", "SM", "With 'none', ports wait in Init for a subnet manager of yours")
      ->transform(CLI::IsMember({"builtin", "none"}, CLI::ignore_case));
  command
      .add_flag_callback(
          "--no-cut-through", [&fabric] { fabric.options.emplace_back("--no-cut-through"); },
          "Send every packet through the daemon")
      ->group("Fabric options");
  take_size(*add("--lane-memory", "SIZE", "The most memory for cut-through lanes [512MiB]"));
}

void add_program_options(CLI::App& command, ProgramOptions& program) {
  command
      .add_option("--node", program.node,
                  "The node to be on, or 'auto' to go by MPI rank [$IBEMU_NODE, or the first]")
      ->type_name("NAME");
  command.add_flag("--force-verbs", program.force_verbs,
                   "Keep MPI, UCX, libfabric and NCCL off shared memory and TCP");
  take_size(*command.add_option("--memlock", program.memlock,
                                "The most memory to register, such as 64MiB"));
}

void add_expect_traffic(CLI::App& command, ProgramOptions& program) {
  const auto take = [&program](const CLI::results_t& sizes) {
    program.expect_traffic = true;
    if (!sizes.back().empty()) program.expected_bytes = parse_number(sizes.back());
    return true;
  };
  command
      .add_option("--expect-traffic", take,
                  "Fail if no data, or less than SIZE, crosses the fabric meanwhile")
      ->expected(0, 1)
      ->take_last()
      ->transform([](const std::string& size) { return size.empty() ? size : in_bytes(size); })
      ->type_name("SIZE")
      ->option_text("[=SIZE]");
}

void add_run_command(CLI::App& app, Arguments& given) {
  CLI::App& command = add_command(app, given, "run", "Run a program on a node of a fabric",
                                  [&] { return run(given.fabric, given.program, given.command); });
  add_program_options(command, given.program);
  command.add_flag("--wait", given.program.wait, "Wait for the fabric instead of starting it");
  add_expect_traffic(command, given.program);
  command.add_flag("--check", given.program.check, "Fail on misuse of verbs that hardware hides");
  command.add_option("--report", given.program.report, "Write failures and counters as JSON")
      ->type_name("FILE");
  command.add_flag("-q,--quiet", given.program.quiet, "Do not explain failures as they happen");
  add_fabric_options(command, given.fabric);
  command.footer(
      "The program and its arguments come last: ibemu run [OPTIONS] -- COMMAND...\n"
      "With a fabric option, the program gets a fabric of its own.");
}

std::string fault_kinds_help() {
  constexpr std::array kTargets{"PORT", "PORT", "DEVICE", "[sm]", "NODE"};
  std::string help = "Kinds, their targets, and their own options:";
  for (const fabric::FaultKindRow& kind : fabric::kFaultKinds) {
    const char* target = kTargets.at(static_cast<std::size_t>(kind.target));
    help += fmt::format("\n  {:28}{}", fmt::format("{} {}", kind.name, target), kind.help);
    if (!kind.options.empty()) help += fmt::format("\n  {:28}({})", "", kind.options);
  }
  return help;
}

void add_fault_commands(CLI::App& app, Arguments& given) {
  CLI::App& fault = add_command(app, given, "fault", "Add, list and remove faults", {});
  fault.require_subcommand(1);

  CLI::App& add = add_command(fault, given, "add", "Put a fault in force, and print its name",
                              [&] { return fault_add(given.fabric, given.fault); });
  add.add_option("KIND", given.fault.kind, "See below")->type_name("")->required();
  add.add_option("TARGET", given.fault.target, "Such as leaf1:3, spine1 or node2")->type_name("");
  for (const fabric::FaultOptionRow& option : fabric::kFaultOptions) {
    const std::string name{option.name};
    add.add_option_function<std::string>(
           "--" + name,
           [&given, name](const std::string& text) { given.fault.options[name] = text; },
           std::string{option.help})
        ->type_name(std::string{option.value});
  }
  add.footer(fault_kinds_help());

  add_command(fault, given, "list", "Show the faults, and how often each has fired", [&] {
    return fault_list(given.fabric, given.json);
  }).add_flag("--json", given.json, "Print JSON");
  add_command(fault, given, "remove", "Lift a fault",
              [&] { return fault_remove(given.fabric, given.name); })
      .add_option("NAME", given.name, "As 'add' has printed it")
      ->type_name("")
      ->required();
  add_command(fault, given, "clear", "Lift all faults", [&] { return fault_clear(given.fabric); });
}

void add_showing_commands(CLI::App& app, Arguments& given) {
  CLI::App& tables =
      add_command(app, given, "status", "Show a fabric's ports, processes and counters",
                  [&] { return status(given.fabric, given.status, given.json); });
  tables.add_flag("--qps", given.status.queue_pairs, "List the processes' QPs too");
  tables.add_flag("--credits", given.status.credits, "List the credit of each VL in use too");
  tables.add_flag("--json", given.json, "Print everything, as JSON");

  add_command(app, given, "view", "Serve a live page of the fabric, and print its address",
              [&] { return view(given.fabric, given.http_port); })
      .add_option("--port", given.http_port, "The TCP port on loopback [any free one]")
      ->transform(without_leading_zeros)
      ->check(CLI::Range(0, UINT16_MAX).description(""))
      ->type_name("N");

  add_command(app, given, "draw", "Print the fabric for Graphviz",
              [&] { return draw(given.fabric, given.route); })
      .footer("For a picture: ibemu draw | dot -Tsvg > fabric.svg")
      ->add_option_function<RouteEnds>(
          "--route", [&given](const RouteEnds& ends) { given.route = ends; },
          "Mark the route between two nodes")
      ->type_name("FROM TO");
}

void add_observing_commands(CLI::App& app, Arguments& given) {
  add_command(app, given, "why", "Explain recent failures, and what is stuck", [&] {
    return why(given.fabric, given.json);
  }).add_flag("--json", given.json, "Print JSON");

  CLI::App& command =
      add_command(app, given, "capture", "Write a running fabric's packets as pcapng",
                  [&] { return capture(given.fabric, given.name, given.ports); });
  command.add_option("FILE", given.name, "Or - for standard output")->type_name("")->required();
  command.add_option("PORT", given.ports, "Only the cables of these ports, nodes or switches")
      ->type_name("");
}

void add_doctor_command(CLI::App& app, Arguments& given) {
  CLI::App& command =
      add_command(app, given, "doctor", "Say what keeps a program from finding an adapter",
                  [&] { return doctor(given.fabric, given.patient, given.json); });
  command.add_option("PROGRAM", given.patient, "Examine this program too; it is not run")
      ->type_name("");
  command.add_flag("--json", given.json, "Print JSON");
}

void add_compose_command(CLI::App& app, Arguments& given) {
  ComposeOptions& options = given.compose;
  CLI::App& command = *app.add_subcommand("compose", "Print a Docker Compose file for a topology");
  command.add_option("--topology", options.topology, "As for 'up' [star:2]")->type_name("T");
  command.add_option("--image", options.image, "The image of ibemu [ibemu]")->type_name("IMAGE");
  command.add_option("--node-image", options.node_image, "Yours, with /opt/ibemu in it")
      ->type_name("IMAGE");
  command.add_option("--node-user", options.node_user, "The user ID that nodes run as [10001]")
      ->transform(without_leading_zeros)
      ->type_name("UID");
  command.callback([&given] { given.action = [&given] { return compose(given.compose); }; });
}

void add_commands(CLI::App& app, Arguments& given) {
  add_run_command(app, given);

  CLI::App& up_command = add_command(app, given, "up", "Start a fabric that stays", [&] {
    return up(given.fabric, given.name, given.foreground);
  });
  add_fabric_options(up_command, given.fabric);
  up_command.add_option("--site", given.name, "Run only this site of the topology")
      ->type_name("NAME");
  up_command.add_flag("--foreground", given.foreground, "Stay attached, until SIGINT or SIGTERM");

  add_command(app, given, "down", "Stop a fabric", [&] { return down(given.fabric); });

  add_showing_commands(app, given);
  add_observing_commands(app, given);
  add_fault_commands(app, given);
  add_doctor_command(app, given);
  add_compose_command(app, given);

  add_program_options(
      add_command(app, given, "env", "Print shell commands that put a shell on a node",
                  [&] { return env(given.fabric, given.program); }),
      given.program);
}

/// CLI11 names neither the word that it did not know nor what would be right.
std::string explain(const CLI::App& app, const CLI::ParseError& error) {
  const CLI::App* command = &app;
  std::string help = "; see 'ibemu ";
  while (!command->get_subcommands().empty()) {
    command = command->get_subcommands().front();
    help += command->get_name() + " ";
  }
  help += "--help'";
  const std::vector<std::string> unknown = app.remaining(/*recurse=*/true);
  if (unknown.empty()) return error.what() + help;
  if (unknown.front().starts_with('-')) {
    return "unknown option " + quote(unknown.front()) + help;
  }

  std::vector<std::string_view> names;
  for (const CLI::App* each : command->get_subcommands({})) names.emplace_back(each->get_name());
  if (names.empty()) return "unexpected argument " + quote(unknown.front()) + help;
  return "unknown command " + quote(unknown.front()) + "; " + suggest(unknown.front(), names);
}

/// The size of --expect-traffic is optional, so one that is empty or stands apart would go
/// unnoticed. `rest` starts at an option of `run`.
void reject_lost_size(std::span<const std::string> rest) {
  const bool stands_apart = rest[0] == "--expect-traffic" && rest.size() > 1 && parse_size(rest[1]);
  if (stands_apart || rest[0] == "--expect-traffic=") {
    throw CLI::ValidationError("--expect-traffic",
                               "a size must follow '=' directly, as in --expect-traffic=64MiB");
  }
}

/// Takes the program and its arguments off the end of `words`: all after "--", or from the first
/// word that is no option. CLI11 must not see them, as it reads meaning into "[a,b]" and "++".
std::vector<std::string> take_command(const CLI::App& run, std::vector<std::string>& words) {
  auto word = words.begin() + 1;
  while (word != words.end() && *word != "--" && word->starts_with('-')) {
    reject_lost_size({word, words.end()});
    const CLI::Option* option = run.get_option_no_throw(*word++);
    const bool has_value = option != nullptr && option->get_items_expected_min() > 0;
    if (has_value && word != words.end() && *word != "--") ++word;
  }
  std::vector<std::string> command(word != words.end() && *word == "--" ? word + 1 : word,
                                   words.end());
  words.erase(word, words.end());
  return command;
}

/// So that `doctor` can take the place of `run` before "-- PROGRAM ARGUMENT...".
void drop_arguments_of_program(std::vector<std::string>& words) {
  const auto dashes = std::ranges::find(words, "--");
  words.erase(std::ranges::next(dashes, 2, words.end()), words.end());
}

int parse_and_act(std::vector<std::string> words) {
  CLI::App app{"An InfiniBand fabric in user space, for unmodified verbs programs.", "ibemu"};
  app.set_version_flag("--version", "ibemu " IBEMU_VERSION);
  app.require_subcommand(1);
  Arguments arguments;
  add_commands(app, arguments);

  // Only packaging/ calls the first two, so they are in no list of commands.
  const std::string first = words.empty() ? "" : words.front();
  if (first == "__complete") return print_completions(app, std::span{words}.subspan(1));
  if (first == "__manual") return print_manual(app);
  try {
    if (first == "run") arguments.command = take_command(*app.get_subcommand("run"), words);
    if (first == "doctor") drop_arguments_of_program(words);
    std::ranges::reverse(words);
    app.parse(words);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    complain(explain(app, error));
    return kUsageError;
  }
  return arguments.action();
}

}  // namespace
}  // namespace ibemu::cli

int main(int argc, char** argv) try {
  const int status = ibemu::cli::parse_and_act({argv + 1, argv + argc});
  ibemu::cli::finish_output();
  return status;
} catch (const std::exception& failure) {
  ibemu::cli::complain(failure.what());
  return EXIT_FAILURE;
}
