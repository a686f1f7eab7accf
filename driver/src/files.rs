//! Writes over a user's file without ever leaving half of it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use tempfile::NamedTempFile;

/// Each draft holds this for reading while it exists.
static DRAFTS: RwLock<()> = RwLock::new(());

/// A hidden file that is to take the place of another. It is deleted on drop, and an interrupt waits for that.
struct Draft {
    file: NamedTempFile,
    _held: RwLockReadGuard<'static, ()>,
}

/// Waits until there is no draft, and lets none be made while the guard lives.
pub(crate) fn finish_drafts() -> RwLockWriteGuard<'static, ()> {
    DRAFTS.write().unwrap_or_else(PoisonError::into_inner)
}

fn draft_beside(path: &Path) -> io::Result<Draft> {
    let _held = DRAFTS.read().unwrap_or_else(PoisonError::into_inner);
    let folder = path
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty());
    // Unlike the default, this leaves the permissions to the umask.
    let open = |path: &Path| File::create_new(path);
    let file = tempfile::Builder::new()
        .prefix(".draft")
        .make_in(folder.unwrap_or(Path::new(".")), open)?;
    Ok(Draft { file, _held })
}

/// Fails if no file can be made in the folder of `path`.
pub fn check_writable(path: &Path) -> io::Result<()> {
    draft_beside(path).map(drop)
}

/// Writes a whole file or none. It fails with `AlreadyExists` if the name is taken.
pub fn create(path: &Path, text: &str) -> io::Result<()> {
    let mut draft = draft_beside(path)?;
    draft.file.write_all(text.as_bytes())?;
    draft.file.persist_noclobber(path)?;
    Ok(())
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
        draft.file.as_file().set_permissions(old.permissions())?;
    }
    draft.file.write_all(text.as_bytes())?;
    draft.file.persist(&target)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interrupt_waits_until_no_draft_is_left() {
        let folder = tempfile::tempdir().unwrap();
        let draft = draft_beside(&folder.path().join("file")).unwrap();
        assert!(DRAFTS.try_write().is_err());
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let _finished = finish_drafts();
                assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
            });
            drop(draft);
        });
    }
}
