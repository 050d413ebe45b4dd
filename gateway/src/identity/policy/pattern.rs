/// `*` stands for any run of characters and `?` for one. Takes time in proportion to the two lengths
/// multiplied at worst, however many stars there are.
pub fn wildcard_match(pattern: &str, text: &str) -> bool {
    let (mut pattern, mut text) = (pattern.chars(), text.chars());
    let mut last_star = None;
    loop {
        match pattern.next() {
            Some('*') => last_star = Some((pattern.clone(), text.clone())),
            wanted => match (wanted, text.next()) {
                (None, None) => return true,
                (Some(wanted), Some(found)) if wanted == '?' || wanted == found => {}
                // The last star takes one more character.
                _ => {
                    let Some((after_star, from)) = &mut last_star else { return false };
                    if from.next().is_none() {
                        return false;
                    }
                    (pattern, text) = (after_star.clone(), from.clone());
                }
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::wildcard_match;

    fn by_recursion(pattern: &[char], text: &[char]) -> bool {
        match (pattern, text) {
            ([], _) => text.is_empty(),
            (['*', rest @ ..], _) => (0..=text.len()).any(|skip| by_recursion(rest, &text[skip..])),
            ([wanted, rest @ ..], [found, more @ ..]) => {
                (*wanted == '?' || wanted == found) && by_recursion(rest, more)
            }
            _ => false,
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, ..crate::seeded() })]

        #[test]
        fn agrees_with_the_definition(pattern in "[aé*?]{0,7}", text in "[aé*]{0,7}") {
            let chars = |text: &str| text.chars().collect::<Vec<_>>();
            prop_assert_eq!(wildcard_match(&pattern, &text), by_recursion(&chars(&pattern), &chars(&text)));
        }
    }
}
