# Writes OUTPUT, a source file that holds the text of FILES under their paths from ROOT.
set(entries "")
foreach(file IN LISTS FILES)
  file(READ ${ROOT}/${file} text)
  string(APPEND entries "      {\"${file}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"plugins/cuda/plan/build.h\"

const std::vector<tenon::cuda::Header>& tenon::cuda::kernel_headers() {
  static const auto* const headers = new std::vector<Header>{
${entries}  };
  return *headers;
}
")
