#include "switchd/sites/queries.h"

#include <fmt/core.h>

#include <random>

namespace ibemu::switchd::sites {
namespace {

using ipc::Json;

bool answer(TrunkEnd& asker, const std::string& id, const Json& answers = Json::object()) {
  return asker.mail({{"type", "answers"}, {"id", id}, {"answers", answers}});
}

}  // namespace

Queries::Queries(std::list<TrunkEnd>& ends, std::string site)
    : ends_(ends),
      site_(std::move(site)),
      prefix_(fmt::format("{}/{:x}/", site_, std::random_device{}())) {}

std::shared_ptr<const Query> Queries::ask(Topic topic, const Json& question) {
  const std::string id = prefix_ + std::to_string(++asked_);
  is_new(id);
  return spread(id, {topic, question}, {});
}

bool Queries::is_new(const std::string& id) {
  constexpr std::size_t kRemembered = 256;
  if (rounds_.contains(id) || std::ranges::count(seen_, id) != 0) return false;
  if (seen_.size() == kRemembered) seen_.pop_front();
  seen_.push_back(id);
  return true;
}

std::shared_ptr<Query> Queries::spread(const std::string& id, const Json& question, Round round) {
  const Json message{{"type", "question"}, {"id", id}, {"question", question}};
  for (TrunkEnd& end : ends_) {
    if (&end != round.asker && end.mail(message)) round.awaited.insert(&end);
  }
  std::shared_ptr<Query> poll = round.poll;
  rounds_.emplace(id, std::move(round));
  finish_rounds();
  return poll;
}

void Queries::on_question(TrunkEnd& from, const Json& message) {
  const std::string id = message.at("id");
  const Json& question = message.at("question");
  if (!is_new(id)) return static_cast<void>(answer(from, id));
  Round round{.asker = &from};
  round.poll->answers[site_] = answerers_.at(question.at(0).get<Topic>())(question.at(1));
  spread(id, question, std::move(round));
}

void Queries::on_answers(TrunkEnd& from, const Json& message) {
  const auto round = rounds_.find(message.at("id"));
  if (round == rounds_.end() || round->second.awaited.erase(&from) == 0) return;
  const auto answers = message.find("answers");
  if (answers != message.end() && answers->is_object())
    round->second.poll->answers.update(*answers);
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
    round.poll->is_complete = true;
    // Answers that are too large for the trunk must not leave the asker waiting.
    if (round.asker != nullptr && !answer(*round.asker, id, round.poll->answers))
      answer(*round.asker, id);
    return true;
  });
}

}  // namespace ibemu::switchd::sites
