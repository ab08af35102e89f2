// Two QPs cannot talk until each knows the other's address, so the programs first meet over TCP.
// No payload goes this way. cm_echo.c shows how to do without it.
#pragma once

#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include "must.h"

struct options {
  const char* server;  // Null in the server itself.
  const char* port;
};

static inline struct options parse_options(int argc, char** argv) {
  struct options options = {.port = "18515"};
  int option = 0;
  while ((option = getopt(argc, argv, "p:")) == 'p') options.port = optarg;
  if (option != -1 || argc - optind > 1) {
    fprintf(stderr, "usage: %s [-p PORT] [SERVER]\n", argv[0]);
    exit(2);
  }
  options.server = argv[optind];
  return options;
}

/// The server's IP address: for the server itself, the wildcard. Free it with freeaddrinfo().
static inline struct addrinfo* look_up(struct options options) {
  const struct addrinfo hints = {
      .ai_flags = AI_PASSIVE, .ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
  struct addrinfo* address = NULL;
  const int error = getaddrinfo(options.server, options.port, &hints, &address);
  if (error == 0) return address;
  fprintf(stderr, "getaddrinfo: %s\n", gai_strerror(error));
  exit(EXIT_FAILURE);
}

/// Returns a socket that is connected to the other program. Start the server first.
static inline int meet_peer(struct options options) {
  struct addrinfo* address = look_up(options);
  int peer = socket(AF_INET, SOCK_STREAM, 0);
  must(peer >= 0, "socket");
  if (options.server) {
    must(connect(peer, address->ai_addr, address->ai_addrlen) == 0, "connect");
  } else {
    const int listener = peer;
    const int on = 1;
    must(setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0, "setsockopt");
    must(bind(listener, address->ai_addr, address->ai_addrlen) == 0, "bind");
    must(listen(listener, 1) == 0, "listen");
    must((peer = accept(listener, NULL, NULL)) >= 0, "accept");
    close(listener);
  }
  freeaddrinfo(address);
  return peer;
}

/// Sends `mine`, and waits for as many bytes from the other program.
static inline void exchange(int peer, const void* mine, void* theirs, size_t size) {
  errno = ECONNRESET;  // What a short count means.
  must(send(peer, mine, size, MSG_NOSIGNAL) == (ssize_t)size, "side channel");
  must(recv(peer, theirs, size, MSG_WAITALL) == (ssize_t)size, "side channel");
}

/// Returns once the other program has called it too.
static inline void barrier(int peer) {
  char token = 0;
  exchange(peer, &token, &token, 1);
}
