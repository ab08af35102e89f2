#include "switchd/sites/queries.h"

#include <fmt/core.h>
#include <algorithm>
#include <random>
#include <utility>

namespace ibemu::switchd::sites {

Queries::Queries(std::list<TrunkEnd>& ends, std::string site)
    : ends_(ends),
      site_(std::move(site)),
      id_prefix_(fmt::format("{}/{:x}/", site_, std::random_device{}())) {}

std::shared_ptr<const Collection> Queries::ask(std::string_view topic, ipc::JsonValue body) {
  const QuestionMessage question{id_prefix_ + std::to_string(++asked_), std::string{topic},
                                 std::move(body)};
  remember(question.id);
  const Round round;
  spread(question, round);
  return round.answers;
}

bool Queries::remember(const std::string& id) {
  constexpr std::size_t kRemembered = 256;
  if (rounds_.contains(id) || std::ranges::count(seen_, id) != 0) return false;
  if (seen_.size() == kRemembered) seen_.pop_front();
  seen_.push_back(id);
  return true;
}

void Queries::spread(const QuestionMessage& question, Round round) {
  const Message message{question};
  for (TrunkEnd& end : ends_) {
    if (&end != round.asker && end.send(message)) round.awaited.insert(&end);
  }
  rounds_.emplace(question.id, std::move(round));
  finish_rounds();
}

void Queries::on_question(TrunkEnd& from, const QuestionMessage& question) {
  if (!remember(question.id)) {
    from.send(Message{AnswersMessage{question.id}});
    return;
  }
  Round round{.asker = &from};
  try {
    round.answers->by_site.emplace(site_, answerers_.at(question.topic)(question.body));
  } catch (const std::exception&) {
    from.count_malformed();
  }
  spread(question, std::move(round));
}

void Queries::on_answers(TrunkEnd& from, AnswersMessage answers) {
  const auto round = rounds_.find(answers.id);
  if (round == rounds_.end() || round->second.awaited.erase(&from) == 0) return;
  round->second.answers->by_site.merge(answers.by_site);
  finish_rounds();
}

void Queries::on_lost(TrunkEnd& end) {
  for (auto& [id, round] : rounds_) round.awaited.erase(&end);
  finish_rounds();
}

void Queries::finish_rounds() {
  std::erase_if(rounds_, [](const auto& entry) {
    const auto& [id, round] = entry;
    if (!round.awaited.empty()) return false;
    round.answers->is_complete = true;
    // Answers that are too large for the trunk must not leave the asker waiting.
    if (round.asker != nullptr &&
        !round.asker->send(Message{AnswersMessage{id, std::move(round.answers->by_site)}})) {
      round.asker->send(Message{AnswersMessage{id}});
    }
    return true;
  });
}

}  // namespace ibemu::switchd::sites
