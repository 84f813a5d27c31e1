//! The `#[test]` attribute of `ringscope-harness`.

use proc_macro::TokenStream;

/// Adds a function to the tests that `ringscope_harness::main` runs.
#[proc_macro_attribute]
pub fn test(_arguments: TokenStream, mut function: TokenStream) -> TokenStream {
    let mut from_fn = function.clone().into_iter().skip_while(|token| token.to_string() != "fn");
    let name = from_fn.nth(1).expect("#[test] stands before a function");
    let registration = format!("::ringscope_harness::register!({name});");
    function.extend(registration.parse::<TokenStream>().expect("a name is valid here"));
    function
}
