// Cables whose other end is in another Fabric.
#pragma once

#include "topology/topology.h"
#include "wire/flow_control.h"

namespace ibemu::fabric {

/// Sets of widths and speeds, as PortInfo and its Mellanox extension encode them.
struct LinkModes {
  std::uint8_t widths = 0;
  std::uint8_t speeds = 0;
  std::uint8_t extended_speeds = 0;
  std::uint8_t mellanox_speeds = 0;
};

/// What stands in for link training. An end comes up once the other has echoed its latest offer, so
/// nothing from before a retraining can reach it.
struct LinkOffer {
  std::uint32_t number = 0;  ///< From 1. A new one takes the link down.
  std::uint32_t echo = 0;    ///< The latest number that the sender has heard.
  LinkModes modes;           ///< None if it cannot train.
};

/// Carries what leaves by a trunk's port, in order. None of these may call back into the fabric.
class Trunks {
 public:
  virtual ~Trunks() = default;

  /// These two may be lost. Credit bounds how much is on its way.
  virtual void send(PortId from, Bytes packet) = 0;
  virtual void send(PortId from, const wire::FlowControl& packet) = 0;
  /// This one may not. It voids whatever has not left yet.
  virtual void send(PortId from, const LinkOffer& offer) = 0;
};

}  // namespace ibemu::fabric
