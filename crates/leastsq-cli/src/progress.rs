//! One progress bar on standard error, shown only on a terminal and only once work has taken a while.

use std::io::IsTerminal;
use std::sync::{LazyLock, OnceLock};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

const PATIENCE: Duration = Duration::from_millis(300);

static STARTED: LazyLock<Instant> = LazyLock::new(Instant::now);
static BAR: OnceLock<ProgressBar> = OnceLock::new();

/// Whether there is a terminal to draw on. The wait begins with the first call.
pub fn is_wanted() -> bool {
    LazyLock::force(&STARTED);
    std::io::stderr().is_terminal()
}

/// Shows that a share of some work is done.
pub fn show(share: f64, message: impl FnOnce() -> String) {
    if STARTED.elapsed() >= PATIENCE {
        let style =
            || ProgressStyle::with_template("{bar:30} {percent:>3}% {wide_msg}").expect("the template is valid");
        let bar = BAR.get_or_init(|| ProgressBar::new(1000).with_style(style()));
        if bar.is_finished() {
            bar.reset();
        }
        bar.set_message(message());
        bar.set_position((1000.0 * share) as u64);
    }
}

/// Takes the bar off the screen before anything else is printed.
pub fn clear() {
    BAR.get().inspect(|bar| bar.finish_and_clear());
}
