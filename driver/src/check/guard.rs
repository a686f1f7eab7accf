//! Turns a panic of the engine or the verifier into a result.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

thread_local! {
    static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
    static LAST_PANIC: RefCell<String> = const { RefCell::new(String::new()) };
}

/// Runs `work`, and returns the message and place of its panic instead of printing them.
pub(super) fn guarded<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let outer = panic::take_hook();
        let wants_backtrace = std::env::var_os("RUST_BACKTRACE").is_some_and(|value| value != "0");
        panic::set_hook(Box::new(move |info| {
            LAST_PANIC.set(info.to_string().replace('\n', " "));
            if !IS_GUARDED.get() || wants_backtrace {
                outer(info);
            }
        }));
    });
    let was_guarded = IS_GUARDED.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    IS_GUARDED.set(was_guarded);
    result.map_err(|_| LAST_PANIC.take())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_panic_becomes_its_message_and_place() {
        let message = super::guarded(|| panic!("no lane {}", 64)).unwrap_err();
        assert!(
            message.contains("guard.rs") && message.ends_with("no lane 64"),
            "{message}"
        );
    }
}
