// What happens once, when a process turns out to use CUDA.
#pragma once

#include "formats/lock_file.h"
#include "kernel_db/database.h"

namespace detshim {

// Loads the signatures, reports bad settings and turns the summary on. Later calls only return the database.
const Database& start_up();

// DETSHIM_LOCK's file, read at first use. It is empty if it has an error, which start_up() reports.
struct LoadedLock {
  LockFile file;
  std::string error;
};
const LoadedLock& loaded_lock();

}  // namespace detshim
