# shellcheck shell=bash
# Makes a shell ready for a lab. Source it in the lab's folder, in each terminal that you use.

ibemu_examples=$(cd "$(dirname "${BASH_SOURCE[0]:-$0}")/.." && pwd)

# Debian keeps the InfiniBand diagnostics in /usr/sbin. A checkout's ibemu is in build/bin.
PATH=$ibemu_examples/bin:$PATH:/usr/sbin:${ibemu_examples%/*}/build/bin

make --silent --directory "$ibemu_examples" labs
