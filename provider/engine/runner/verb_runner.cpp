#include "provider/engine/runner/verb_runner.h"

namespace ibemu::provider {

void VerbRunner::flush() noexcept {
  data_path_.flush();
  pollers_.wake_for_completions();
  progress_thread_.wake_if_needed();
}

}  // namespace ibemu::provider
