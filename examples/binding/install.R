# Download and verify a plugin. Needs the packages jsonlite and digest.
install_plugin <- function(name, platform, folder = "plugin") {
  plugins <- jsonlite::read_json("plugins.json")$plugins
  found <- Filter(function(p) p$name == name && p$platform == platform, plugins)
  if (length(found) == 0) stop("no ", name, " plugin for ", platform)
  plugin <- found[[1]]

  archive <- tempfile()
  on.exit(unlink(archive))
  download.file(plugin$url, archive, mode = "wb", quiet = TRUE)
  if (digest::digest(file = archive, algo = "sha256") != plugin$sha256) {
    stop("hash mismatch for ", plugin$url)
  }
  if (untar(archive, exdir = folder) != 0) stop("cannot unpack ", plugin$url)
  file.path(folder, plugin$library)
}

arguments <- commandArgs(trailingOnly = TRUE)
writeLines(install_plugin(arguments[1], arguments[2]))
