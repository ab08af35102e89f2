// What a process tells the daemon of its incidents. It lies in a ring of their shared memory, so it
// costs no system call and can be read after the process has died.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ipc/rings/ring_bounds.h"
#include "wire/incident.h"

namespace ibemu::ipc {

/// Writing never waits. What does not fit is lost, and drops leave room for all else.
class JournalWriter {
 public:
  explicit JournalWriter(Ring& ring) : ring_(ring) {}

  /// Returns false if there was no room for it.
  bool write(const IncidentReport& incident) { return write(incident, /*packet_follows=*/false); }
  /// For a capture.
  void write_dropped_packet(const IncidentReport& drop, Bytes packet);

 private:
  bool write(const IncidentReport& incident, bool packet_follows);

  RingWriter ring_;
};

struct JournalEntry : Incident {
  std::string what;
  std::string cause;
  std::vector<std::uint8_t> packet;  ///< Only in an entry of write_dropped_packet().
};

class JournalReader {
 public:
  explicit JournalReader(Ring& ring) : ring_(ring) {}

  bool has_news() const { return !ring_.peek().empty(); }
  /// Takes one record. It gives nothing if that is nonsense, or the first half of an entry.
  std::optional<JournalEntry> read();
  const Garbage& garbage() const { return garbage_; }

 private:
  std::optional<JournalEntry> decode(Bytes record);

  RingReader ring_;
  Garbage garbage_;
  std::optional<JournalEntry> awaits_packet_;
};

}  // namespace ibemu::ipc
