#include "tests/verbs/multicast.h"

#include <endian.h>
#include <infiniband/umad.h>
#include <infiniband/umad_sa.h>
#include <infiniband/umad_sa_mcm.h>

#include <cstring>

namespace ibemu::test {

Membership::Membership(const Peer& peer, std::uint32_t qkey) : peer_(peer), qkey_(qkey) {
  mlid = ask(UMAD_METHOD_SET);
  must(mlid != 0 ? 0 : EPROTO);
}

Membership::~Membership() { ask(UMAD_SA_METHOD_DELETE); }

std::uint16_t Membership::ask(std::uint8_t method) const {
  constexpr int kTimeoutMs = 10000;
  ibv_port_attr port{};
  ibv_gid port_gid{};
  ibv_query_port(peer_.context.get(), 1, &port);
  ibv_query_gid(peer_.context.get(), 1, 0, &port_gid);
  const int fd = umad_open_port(peer_.context->device->name, 1);
  const int agent = umad_register(fd, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION, 0, nullptr);

  int length = sizeof(umad_sa_packet);
  std::vector<std::uint8_t> buffer(umad_size() + length);
  auto& packet = *static_cast<umad_sa_packet*>(umad_get_mad(buffer.data()));
  packet.mad_hdr = {.base_version = UMAD_BASE_VERSION,
                    .mgmt_class = UMAD_CLASS_SUBN_ADM,
                    .class_version = UMAD_SA_CLASS_VERSION,
                    .method = method,
                    .attr_id = htobe16(UMAD_SA_ATTR_MCMEMBER_REC)};
  packet.comp_mask = htobe64(UMAD_SA_MCM_COMP_MASK_MGID | UMAD_SA_MCM_COMP_MASK_PORT_GID |
                             UMAD_SA_MCM_COMP_MASK_QKEY | UMAD_SA_MCM_COMP_MASK_PKEY |
                             UMAD_SA_MCM_COMP_MASK_TCLASS | UMAD_SA_MCM_COMP_MASK_SL |
                             UMAD_SA_MCM_COMP_MASK_FLOW_LABEL | UMAD_SA_MCM_COMP_MASK_JOIN_STATE);
  umad_sa_mcmember_record record{.qkey = htobe32(qkey_), .pkey = 0xFFFF, .scope_state = 1};
  std::memcpy(record.mgid, mgid.raw, sizeof mgid);
  std::memcpy(record.portgid, port_gid.raw, sizeof port_gid);
  std::memcpy(packet.data, &record, sizeof record);

  umad_set_addr(buffer.data(), port.sm_lid, 1, port.sm_sl, UMAD_QKEY);
  const bool answered = umad_send(fd, agent, buffer.data(), length, kTimeoutMs, 3) == 0 &&
                        umad_recv(fd, buffer.data(), &length, -1) == agent &&
                        umad_status(buffer.data()) == 0 && packet.mad_hdr.status == 0;
  umad_close_port(fd);
  std::memcpy(&record, packet.data, sizeof record);
  return answered ? be16toh(record.mlid) : 0;
}

}  // namespace ibemu::test
