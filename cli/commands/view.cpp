#include <fmt/core.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "cli/commands/commands.h"
#include "cli/terminal/output.h"
#include "cli/view/access_control.h"
#include "cli/view/pages.h"
#include "ipc/control/control_client.h"
#include "ipc/control/messages/status.h"

namespace ibemu::cli {

int view(const FabricChoice& fabric, std::uint16_t port) {
  const ipc::FabricDirectory directory{fabric.name};
  // A mistaken name should show here, and not only in the browser.
  ipc::ControlClient{directory}.call(ipc::StatusRequest{.is_brief = true});

  const web::AccessControl access;
  web::Server server{port, [&](const web::Request& request) {
                       const auto refusal = access.refusal(request);
                       return refusal ? *refusal
                                      : web::answer(directory, access.path_of(request), request);
                     }};
  // There is nothing to tidy up, and a daemon that stands still must not delay the end.
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int) { _exit(EXIT_SUCCESS); });
  fmt::print("{}\n", access.url(server.port()));
  std::fflush(stdout);
  complain("showing fabric '" + directory.label() + "' at that address, until Ctrl-C");
  server.run();
  return EXIT_SUCCESS;
}

}  // namespace ibemu::cli
