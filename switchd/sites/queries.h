#pragma once

#include <functional>
#include <list>
#include <nlohmann/json.hpp>
#include <set>

#include "switchd/sites/trunk_end.h"

namespace ibemu::switchd::sites {

enum class Topic : std::uint8_t { kCommand, kQueueCheck, kEvidence };

/// The other sites' answers to one question, by their names.
struct Query {
  bool is_complete = false;
  ipc::Json answers = ipc::Json::object();
};

/// Puts questions to all sites that can be reached, by Chang's echo algorithm. A site passes a new
/// question on by all its other trunks, and answers once each has answered or gone down. So there
/// are no routes to keep, and no timeout but the trunks' own.
class Queries {
 public:
  using Answerer = std::function<ipc::Json(const ipc::Json& question)>;

  Queries(std::list<TrunkEnd>& ends, std::string site);

  void answer_with(Topic topic, Answerer answerer) { answerers_[topic] = std::move(answerer); }

  std::shared_ptr<const Query> ask(Topic topic, const ipc::Json& question);

  void on_question(TrunkEnd& from, const ipc::Json& message);
  void on_answers(TrunkEnd& from, const ipc::Json& message);
  void on_lost(TrunkEnd& end);

 private:
  struct Round {
    TrunkEnd* asker = nullptr;
    std::set<TrunkEnd*> awaited;
    std::shared_ptr<Query> poll = std::make_shared<Query>();
  };

  bool is_new(const std::string& id);
  std::shared_ptr<Query> spread(const std::string& id, const ipc::Json& question, Round round);
  void finish_rounds();

  std::list<TrunkEnd>& ends_;
  std::string site_;
  std::map<Topic, Answerer> answerers_;
  std::string prefix_;  ///< Of this start's IDs.
  std::uint64_t asked_ = 0;
  std::map<std::string, Round> rounds_;
  std::deque<std::string> seen_;
};

}  // namespace ibemu::switchd::sites
