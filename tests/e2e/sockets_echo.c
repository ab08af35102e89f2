// An ordinary TCP echo server or, given an address, a client that checks it.
#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static int serve(int listener, const struct sockaddr_in* address) {
  if (bind(listener, (const struct sockaddr*)address, sizeof *address) != 0) return -1;
  if (listen(listener, 1) != 0) return -1;
  const int peer = accept(listener, NULL, NULL);
  char buffer[4096];
  ssize_t size = 0;
  while ((size = read(peer, buffer, sizeof buffer)) > 0) {
    if (write(peer, buffer, size) != size) return -1;
  }
  return size == 0 ? close(peer) : -1;
}

static int call(int peer, const struct sockaddr_in* address) {
  if (connect(peer, (const struct sockaddr*)address, sizeof *address) != 0) return -1;
  for (int round = 0; round < 100; ++round) {
    char sent[10000];
    char received[sizeof sent];
    memset(sent, round, sizeof sent);
    if (write(peer, sent, sizeof sent) != sizeof sent) return -1;
    if (recv(peer, received, sizeof received, MSG_WAITALL) != sizeof received) return -1;
    if (memcmp(sent, received, sizeof sent) != 0) return -1;
  }
  return close(peer);
}

int main(int argc, char** argv) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(5000)};
  if (argc > 1) inet_pton(AF_INET, argv[1], &address.sin_addr);
  if ((argc > 1 ? call : serve)(socket(AF_INET, SOCK_STREAM, 0), &address) == 0) return 0;
  perror("sockets_echo");
  return 1;
}
