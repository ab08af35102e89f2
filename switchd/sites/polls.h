#pragma once

#include <functional>
#include <list>
#include <nlohmann/json.hpp>
#include <set>

#include "switchd/sites/trunk_end.h"

namespace ibemu::switchd::sites {

/// The other sites' answers to one question, by their names.
struct Poll {
  bool is_complete = false;
  link::Json answers = link::Json::object();
};

/// Puts questions to all sites that can be reached, by Chang's echo algorithm. A site passes a new
/// question on by all its other trunks, and answers once each has answered or gone down. So there
/// are no routes to keep, and no timeout but the trunks' own.
class Polls {
 public:
  using Answerer = std::function<link::Json(const link::Json& question)>;

  Polls(std::list<TrunkEnd>& ends, std::string site, Answerer answerer);

  std::shared_ptr<const Poll> ask(const link::Json& question);

  void on_question(TrunkEnd& from, const link::Json& message);
  void on_answers(TrunkEnd& from, const link::Json& message);
  void on_lost(TrunkEnd& end);

 private:
  struct Round {
    TrunkEnd* asker = nullptr;
    std::set<TrunkEnd*> awaited;
    std::shared_ptr<Poll> poll = std::make_shared<Poll>();
  };

  bool is_new(const std::string& id);
  std::shared_ptr<Poll> spread(const std::string& id, const link::Json& question, Round round);
  void finish_rounds();

  std::list<TrunkEnd>& ends_;
  std::string site_;
  Answerer answerer_;
  std::string prefix_;  ///< Of this start's IDs.
  std::uint64_t asked_ = 0;
  std::map<std::string, Round> rounds_;
  std::deque<std::string> seen_;
};

}  // namespace ibemu::switchd::sites
