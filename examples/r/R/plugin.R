plugin_version <- "0.0.0"
cuda_package <- "cuda0.0"
