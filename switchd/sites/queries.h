#pragma once

#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "ipc/control/messages/message.h"
#include "switchd/sites/trunk_end.h"

namespace ibemu::switchd::sites {

/// A question is a message that names its topic in kTopic, and the message that answers it in
/// Answer. A file that asks or answers one includes ipc/control/messages/codec.h.
template <typename T>
concept Question = requires {
  { T::kTopic } -> std::convertible_to<std::string_view>;
  typename T::Answer;
};

/// The answers to one question that have come so far, not yet decoded.
struct Collection {
  bool is_complete = false;
  std::map<std::string, ipc::JsonValue> by_site;
};

/// A question that has been put to the other sites. Its owner looks at it from time to time, and
/// may drop it before it is complete. It calls nothing. It is used on the daemon's one thread.
template <typename Answer>
class Query {
 public:
  explicit Query(std::shared_ptr<const Collection> collection)
      : collection_(std::move(collection)) {}

  /// Returns whether each site has answered, or cannot be reached.
  bool is_complete() const { return collection_->is_complete; }

  /// Returns the answers by the name of their site. A malformed one counts as none.
  std::map<std::string, Answer> answers() const {
    std::map<std::string, Answer> decoded;
    for (const auto& [site, answer] : collection_->by_site) {
      try {
        decoded.emplace(site, ipc::decode<Answer>(answer));
      } catch (const os::Error&) {
        continue;
      }
    }
    return decoded;
  }

 private:
  std::shared_ptr<const Collection> collection_;
};

/// Puts questions to all sites that can be reached, by Chang's echo algorithm. A site passes a new
/// question on by all its other trunks, and answers once each has answered or gone down. So there
/// are no routes to keep, and no timeout but the trunks' own.
///
/// ask() only queues messages, and may be called at any time on the daemon's one thread. Answerers
/// are called from Site::serve(), between two turns of forwarding, and so may move packets.
class Queries {
 public:
  Queries(std::list<TrunkEnd>& ends, std::string site);

  template <Question Q>
  Query<typename Q::Answer> ask(const Q& question) {
    return Query<typename Q::Answer>{ask(Q::kTopic, ipc::encode(question))};
  }

  /// Has this site answer a topic with `answerer`. If that throws, the site gives no answer.
  template <Question Q>
  void answer_with(std::function<typename Q::Answer(const Q&)> answerer) {
    answerers_[std::string{Q::kTopic}] = [answerer =
                                              std::move(answerer)](const ipc::JsonValue& body) {
      return ipc::encode(answerer(ipc::decode<Q>(body)));
    };
  }

  // The Site passes on what its trunks bring.
  void on_question(TrunkEnd& from, const QuestionMessage& question);
  void on_answers(TrunkEnd& from, AnswersMessage answers);
  void on_lost(TrunkEnd& end);

 private:
  /// A question that this site has passed on, and for which it waits.
  struct Round {
    TrunkEnd* asker = nullptr;  ///< This is null if the question is this site's own.
    std::set<TrunkEnd*> awaited;
    std::shared_ptr<Collection> answers = std::make_shared<Collection>();
  };

  std::shared_ptr<const Collection> ask(std::string_view topic, ipc::JsonValue body);
  /// Returns false if the ID has been seen before.
  bool remember(const std::string& id);
  void spread(const QuestionMessage& question, Round round);
  void finish_rounds();

  std::list<TrunkEnd>& ends_;
  std::string site_;
  std::map<std::string, std::function<ipc::JsonValue(const ipc::JsonValue&)>> answerers_;
  std::string id_prefix_;  ///< It differs for each start of the daemon.
  std::uint64_t asked_ = 0;
  std::map<std::string, Round> rounds_;
  std::deque<std::string> seen_;
};

}  // namespace ibemu::switchd::sites
