//! Writes over a user's file without ever leaving half of it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use tempfile::NamedTempFile;

/// An empty hidden file in the folder of `path`, which is deleted on drop.
pub fn draft_beside(path: &Path) -> io::Result<NamedTempFile> {
    let folder = path
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty());
    // Unlike the default, this leaves the permissions to the umask.
    let open = |path: &Path| File::create_new(path);
    tempfile::Builder::new()
        .prefix(".draft")
        .make_in(folder.unwrap_or(Path::new(".")), open)
}

/// Whether `path` is a device, a pipe or a name for an open file, which can only be written through.
pub fn is_stream(path: &Path) -> bool {
    path.starts_with("/dev/fd")
        || path.parent() == Some(Path::new("/dev"))
        || path.starts_with("/proc")
        || fs::metadata(path).is_ok_and(|metadata| !metadata.is_file())
}

/// Writes a whole file or leaves the old one. A link stays a link, and the file keeps its permissions.
pub fn replace(path: &Path, text: &str) -> io::Result<()> {
    if is_stream(path) || (path.is_symlink() && !path.exists()) {
        return fs::write(path, text);
    }
    let target = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let mut draft = draft_beside(&target)?;
    if let Ok(old) = fs::metadata(&target) {
        if old.permissions().readonly() {
            return Err(io::Error::new(
                io::ErrorKind::PermissionDenied,
                "it is read-only",
            ));
        }
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.write_all(text.as_bytes())?;
    draft.persist(&target)?;
    Ok(())
}
