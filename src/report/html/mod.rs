//! Self-contained HTML pages.
//!
//! Text from an input reaches a page only through [`Escaped`], and the script handles it only as text.

pub(super) mod campaign;
mod replay;
mod strips;
mod verdicts;

use super::markup::Escaped;
pub(super) use verdicts::VerdictPage;

fn page(title: &str, body: &str) -> String {
    format!(
        "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n\
         <title>{title}</title>\n<style>\n{style}</style>\n<h1>{title}</h1>\n{body}<script>\n{script}</script>\n</html>\n",
        title = Escaped(title),
        style = include_str!("page.css"),
        script = concat!(include_str!("stepper.js"), include_str!("strips.js")),
    )
}
