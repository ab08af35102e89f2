#include <fmt/core.h>
#include <unistd.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "cli/commands/commands.h"
#include "cli/render/output.h"
#include "cli/view/gate.h"
#include "cli/view/pages.h"
#include "ipc/control/control.h"

namespace ibemu::cli {

int view(const FabricChoice& fabric, std::uint16_t port) {
  const ipc::FabricDirectory directory{fabric.name};
  // A mistaken name should show here, and not only in the browser.
  ipc::ControlClient{directory}.call("status", {{"brief", true}});

  const web::Gate gate;
  web::Server server{port, [&](const web::Request& request) {
                       const auto refusal = gate.refusal(request);
                       return refusal ? *refusal
                                      : web::answer(directory, gate.path_of(request), request);
                     }};
  // There is nothing to tidy up, and a daemon that stands still must not delay the end.
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int) { _exit(EXIT_SUCCESS); });
  fmt::print("{}\n", gate.url(server.port()));
  std::fflush(stdout);
  complain("showing fabric '" + directory.label() + "' at that address, until Ctrl-C");
  server.run();
  return EXIT_SUCCESS;
}

}  // namespace ibemu::cli
