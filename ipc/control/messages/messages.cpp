// Compiles the conversions of this folder's messages, once for all programs. Each function is in a
// section of its own, so the linker leaves those that libibemu.so does not call out of it.
#include "ipc/control/messages/codec.h"

namespace ibemu::ipc {

#define IBEMU_MESSAGE(Message) template struct Codec<Message>;
#include "ipc/control/messages/messages.def"
#undef IBEMU_MESSAGE

}  // namespace ibemu::ipc
