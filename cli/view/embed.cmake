# Writes OUTPUT, which defines assets() of assets.h with the text of the FILES.

set(entries "")
foreach(path IN LISTS FILES)
  cmake_path(GET path FILENAME name)
  file(READ "${path}" content)
  string(APPEND entries "      {\"${name}\", R\"ibemu_asset(${content})ibemu_asset\"},\n")
endforeach()

file(WRITE "${OUTPUT}" "#include \"cli/view/assets.h\"

std::span<const ibemu::cli::web::Asset> ibemu::cli::web::assets() {
  static constexpr Asset kAssets[]{
${entries}  };
  return kAssets;
}
")
