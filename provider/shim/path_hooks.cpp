// The other calls that take a path. Those that the C library builds on its own internal calls,
// such as scandir() and glob(), pass no hook on the way and so need one each.

#include <dirent.h>
#include <glob.h>
#include <sys/stat.h>

#include <climits>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <optional>

#include "provider/shim/hook.h"
#include "provider/shim/paths.h"

namespace ibemu::shim {
namespace {

/// Has glob() read directories through our hooks, so that it gives the names that were asked for.
template <typename Glob>
int glob_path(const char* pattern, int flags, glob_t* found, Glob glob) {
  if (!is_rdma_path(pattern) || (flags & GLOB_ALTDIRFUNC) != 0) return glob(flags);
  found->gl_opendir = [](const char* path) -> void* { return opendir(path); };
  found->gl_readdir = [](void* directory) { return readdir(static_cast<DIR*>(directory)); };
  found->gl_closedir = [](void* directory) { closedir(static_cast<DIR*>(directory)); };
  found->gl_stat = stat;
  found->gl_lstat = lstat;
  return glob(flags | GLOB_ALTDIRFUNC);
}

/// The stand-ins contain no links, so it is enough to tidy a path that exists. Sets errno if not.
std::optional<std::string> canonical_rdma_path(const char* path) {
  struct stat status{};
  if (stat(Redirection{path}.target(), &status) != 0) return std::nullopt;
  const std::filesystem::path normal = std::filesystem::path{path}.lexically_normal();
  return normal.has_filename() ? normal : normal.parent_path();
}

}  // namespace

/// `arguments` are those of `parameters`, with `to` in the place of `path`.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define IBEMU_PATH_HOOK(Result, name, parameters, arguments)                     \
  IBEMU_HOOK(Result, name, parameters) {                                         \
    return with_path(path, [&](auto to) { return IBEMU_NEXT(name) arguments; }); \
  }
// NOLINTEND(bugprone-macro-parentheses)

// clang-format off
IBEMU_PATH_HOOK(int, access, (const char* path, int mode), (to, mode))
IBEMU_PATH_HOOK(int, eaccess, (const char* path, int mode), (to, mode))
IBEMU_PATH_HOOK(int, euidaccess, (const char* path, int mode), (to, mode))
IBEMU_PATH_HOOK(int, faccessat, (int at, const char* path, int mode, int flags), (at, to, mode, flags))
IBEMU_PATH_HOOK(int, chdir, (const char* path), (to))
IBEMU_PATH_HOOK(DIR*, opendir, (const char* path), (to))
IBEMU_PATH_HOOK(int, scandir, (const char* path, void* list, void* keep, void* order), (to, list, keep, order))
IBEMU_PATH_HOOK(int, scandir64, (const char* path, void* list, void* keep, void* order), (to, list, keep, order))
IBEMU_PATH_HOOK(ssize_t, readlink, (const char* path, char* text, size_t size), (to, text, size))
IBEMU_PATH_HOOK(ssize_t, readlinkat, (int at, const char* path, char* text, size_t size), (at, to, text, size))
IBEMU_PATH_HOOK(ssize_t, __readlink_chk, (const char* path, char* text, size_t size, size_t room), (to, text, size, room))
IBEMU_PATH_HOOK(ssize_t, __readlinkat_chk, (int at, const char* path, char* text, size_t size, size_t room), (at, to, text, size, room))
// `ls -l` asks for these.
IBEMU_PATH_HOOK(ssize_t, getxattr, (const char* path, const char* key, void* value, size_t size), (to, key, value, size))
IBEMU_PATH_HOOK(ssize_t, lgetxattr, (const char* path, const char* key, void* value, size_t size), (to, key, value, size))
IBEMU_PATH_HOOK(ssize_t, listxattr, (const char* path, char* keys, size_t size), (to, keys, size))
IBEMU_PATH_HOOK(ssize_t, llistxattr, (const char* path, char* keys, size_t size), (to, keys, size))
// clang-format on

IBEMU_HOOK(int, glob, (const char* pattern, int flags, void* on_error, glob_t* found)) {
  return glob_path(pattern, flags, found,
                   [&](int with) { return IBEMU_NEXT(glob)(pattern, with, on_error, found); });
}

IBEMU_HOOK(int, glob64, (const char* pattern, int flags, void* on_error, glob_t* found)) {
  return glob_path(pattern, flags, found,
                   [&](int with) { return IBEMU_NEXT(glob64)(pattern, with, on_error, found); });
}

IBEMU_HOOK(char*, canonicalize_file_name, (const char* path)) {
  if (!is_rdma_path(path)) return IBEMU_NEXT(canonicalize_file_name)(path);
  const std::optional<std::string> canonical = canonical_rdma_path(path);
  return canonical ? strdup(canonical->c_str()) : nullptr;
}

IBEMU_HOOK(char*, realpath, (const char* path, char* resolved)) {
  // Before glibc 2.36, dlsym() finds an old realpath() that cannot allocate its result.
  if (resolved == nullptr) return hook_canonicalize_file_name(path);
  if (!is_rdma_path(path)) return IBEMU_NEXT(realpath)(path, resolved);
  const std::optional<std::string> canonical = canonical_rdma_path(path);
  if (!canonical) return nullptr;
  resolved[canonical->copy(resolved, PATH_MAX - 1)] = '\0';
  return resolved;
}

IBEMU_HOOK(char*, __realpath_chk, (const char* path, char* resolved, size_t room)) {
  return is_rdma_path(path) && room >= PATH_MAX ? hook_realpath(path, resolved)
                                                : IBEMU_NEXT(__realpath_chk)(path, resolved, room);
}

}  // namespace ibemu::shim
