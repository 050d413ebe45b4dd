//! Filter policies: a JSON object whose keys must all match, each by any one of its alternatives.

mod alternative;

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use self::alternative::Alternative;
use crate::topics::Facts;

const LARGEST: usize = 256 << 10;
const MOST_KEYS: usize = 5;
const MOST_COMBINATIONS: usize = 150;
const MOST_WILDCARD_POINTS: usize = 100;
/// In levels and dots together.
const DEEPEST: usize = 32;
const LONGEST_PATH: usize = 1024;

pub struct Filter {
    of_body: bool,
    all: Conjunction,
}

#[derive(Default)]
struct Conjunction {
    /// Each with its path, in dots.
    keys: Vec<(String, Vec<Alternative>)>,
    /// Each `$or`, with its branches.
    choices: Vec<Vec<Conjunction>>,
}

struct Parser {
    of_body: bool,
    paths: BTreeSet<String>,
    wildcard_points: usize,
}

impl Filter {
    /// `None` for an empty policy. The error is a clause that says what is wrong.
    pub fn parse(text: &str, of_body: bool) -> Result<Option<Self>, String> {
        if text.len() > LARGEST {
            return Err(format!("it is larger than {LARGEST} bytes"));
        }
        let fields: Map<_, _> = match text.trim() {
            "" => Map::new(),
            text => serde_json::from_str(text)
                .map_err(|error| format!("it is not a JSON object: {:.200}", error.to_string()))?,
        };
        if fields.is_empty() {
            return Ok(None);
        }
        let (mut parser, mut all) =
            (Parser { of_body, paths: BTreeSet::new(), wildcard_points: 0 }, Conjunction::default());
        parser.read(&fields, "", 1, &mut all)?;
        Ok(Some(Self { of_body, all }))
    }

    pub fn matches(&self, facts: &Facts) -> bool {
        !facts.document(self.of_body).is_null() && self.all.matches(facts, self.of_body)
    }

    /// A place in the message, and texts of which it must hold one for this filter to match.
    pub fn exact_texts(&self) -> Option<((bool, String), Vec<&str>)> {
        self.all.keys.iter().find_map(|(path, alternatives)| {
            Some((
                (self.of_body, path.clone()),
                alternatives.iter().map(Alternative::exact_text).collect::<Option<_>>()?,
            ))
        })
    }
}

impl Conjunction {
    fn matches(&self, facts: &Facts, of_body: bool) -> bool {
        let key_matches = |(path, alternatives): &(String, Vec<Alternative>)| {
            let values = facts.values(of_body, path);
            let steps: usize = values.iter().map(|value| 1 + value.as_str().map_or(0, str::len) / 64).sum();
            alternatives
                .iter()
                .any(|alternative| facts.spend(steps * alternative.weight()) && alternative.matches(&values))
        };
        self.keys.iter().all(key_matches)
            && self
                .choices
                .iter()
                .all(|branches| branches.iter().any(|branch| branch.matches(facts, of_body)))
    }
}

/// The branches, if the value makes `$or` an operator and not an ordinary key.
fn branches(value: &Value) -> Option<Vec<&Map<String, Value>>> {
    let is_policy = |branch: &&Map<_, _>| {
        !branch.is_empty() && !branch.keys().any(|key: &String| Alternative::is_operator(key))
    };
    let items = value.as_array().filter(|items| items.len() >= 2)?;
    items.iter().map(|item| item.as_object().filter(is_policy)).collect()
}

impl Parser {
    /// Returns the combinations: for each key its alternatives times its depth, multiplied, with branches added up.
    fn read(
        &mut self,
        fields: &Map<String, Value>,
        parent: &str,
        depth: usize,
        into: &mut Conjunction,
    ) -> Result<usize, String> {
        let mut combinations = 1usize;
        for (key, value) in fields {
            let path = if parent.is_empty() { key.clone() } else { format!("{parent}.{key}") };
            if path.len() > LONGEST_PATH || path.matches('.').count() >= DEEPEST {
                return Err(format!(
                    "a key is nested more than {DEEPEST} deep, or is longer than {LONGEST_PATH} bytes"
                ));
            }
            let factor = match (value, branches(value).filter(|_| key == "$or")) {
                (_, Some(branches)) => {
                    let (mut sum, mut choice) = (0, Vec::new());
                    for fields in branches.into_iter().take(MOST_COMBINATIONS + 1) {
                        let mut branch = Conjunction::default();
                        sum += self.read(fields, parent, depth, &mut branch)?;
                        choice.push(branch);
                    }
                    into.choices.push(choice);
                    sum
                }
                (Value::Object(_), _) if !self.of_body => {
                    return Err("a nested policy needs the scope MessageBody".into());
                }
                (Value::Object(inner), _) if !inner.is_empty() => self.read(inner, &path, depth + 1, into)?,
                (Value::Array(items), _) if !items.is_empty() => self.read_key(path, items, into)? * depth,
                _ => return Err(format!("{key:.100} must have a list of alternatives that is not empty")),
            };
            combinations = combinations.saturating_mul(factor);
            if combinations > MOST_COMBINATIONS {
                return Err(format!("it has more than {MOST_COMBINATIONS} combinations"));
            }
        }
        Ok(combinations)
    }

    fn read_key(&mut self, path: String, items: &[Value], into: &mut Conjunction) -> Result<usize, String> {
        let alternatives = items.iter().map(Alternative::parse).collect::<Result<Vec<_>, _>>();
        let alternatives = alternatives.map_err(|reason| format!("in {path:.100}, {reason}"))?;
        let points: Vec<_> = alternatives.iter().flat_map(Alternative::wildcard_points).collect();
        self.wildcard_points += points.iter().sum::<usize>() * points.len();
        self.paths.insert(path.clone());
        into.keys.push((path, alternatives));
        if self.paths.len() > MOST_KEYS {
            Err(format!("it has more than {MOST_KEYS} keys"))
        } else if self.wildcard_points > MOST_WILDCARD_POINTS {
            Err(format!("its wildcards score more than {MOST_WILDCARD_POINTS} points"))
        } else {
            Ok(items.len())
        }
    }
}

#[cfg(test)]
mod tests {
    use postern_engine::Content;
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::topics::Publication;

    fn matches(policy: &Value, body: &Value) -> bool {
        let publication = Publication::new(Content { body: body.to_string().into(), ..Default::default() });
        Filter::parse(&policy.to_string(), true).unwrap().unwrap().matches(&Facts::of(&publication))
    }

    #[test]
    fn each_alternative() {
        for (alternative, yes, no) in [
            (json!("a"), json!(["a", ["b", ["a"]]]), json!(["A", [], {"a": 1}, null])),
            (json!(0), json!([0, 0.0]), json!(["0", false])),
            (json!(""), json!([""]), json!([null])),
            (json!(null), json!([null]), json!([[], "null"])),
            (json!({"prefix": "ab"}), json!(["ab", "abc"]), json!(["a", 1])),
            (json!({"suffix": ".png"}), json!(["a.png"]), json!(["a.pngx"])),
            (json!({"equals-ignore-case": "É"}), json!(["é"]), json!(["e"])),
            (json!({"wildcard": r"a*\**b"}), json!(["a*b", "ax*yb"]), json!(["ab", "a*bc"])),
            (json!({"wildcard": "ab*ba"}), json!(["abba"]), json!(["aba"])),
            (json!({"anything-but": ["a", 1]}), json!(["b", 2, ["a", "c"]]), json!(["a", 1.0, []])),
            (json!({"anything-but": {"prefix": "a"}}), json!(["b"]), json!(["ab"])),
            (json!({"numeric": [">", 0, "<=", 301.5]}), json!([3.015e2, 0.1]), json!([0, 302, "1"])),
            (json!({"numeric": ["=", -1]}), json!([-1]), json!([1])),
            (json!({"exists": true}), json!([0, false]), json!([null, "", [], {"a": 1}])),
            (json!({"exists": false}), json!([[], {"a": 1}]), json!([0, ""])),
            (json!({"cidr": "10.0.0.0/24"}), json!(["10.0.0.255"]), json!(["10.0.1.0", "x", "::1"])),
        ] {
            for (values, expected) in [(yes, true), (no, false)] {
                for value in values.as_array().unwrap() {
                    assert_eq!(
                        matches(&json!({"k": [alternative]}), &json!({"k": value})),
                        expected,
                        "{alternative} {value}"
                    );
                }
            }
        }
    }

    #[test]
    fn keys_branches_and_nesting() {
        let policy = json!({"a": {"b": [1]}, "$or": [{"c": [2]}, {"$or": [{"d.e": [3]}, {"f": [4]}]}]});
        assert!(matches(&policy, &json!({"a.b": 1, "c": 2})));
        assert!(matches(&policy, &json!({"a": [{"b": 0}, [{"b": 1}]], "d": {"e": 3}})));
        assert!(!matches(&policy, &json!({"a": {"b": 1}})));
        assert!(!matches(&policy, &json!({"f": 4})));
        assert!(!matches(&json!({"a": [{"exists": false}]}), &json!([1])));
        assert!(matches(&json!({"$or": [{"prefix": "a"}, {"suffix": "b"}]}), &json!({"$or": "ax"})));
    }

    #[test]
    fn what_is_refused() {
        let many = |count: usize| (0..count).collect::<Vec<_>>();
        assert!(Filter::parse(&json!({"a": many(15), "b": many(10)}).to_string(), false).is_ok());
        assert!(Filter::parse(&json!({"a": {"b": [1]}}).to_string(), false).is_err());
        for policy in [
            json!({"a": "bare"}),
            json!({"a": []}),
            json!({"a": [[1]]}),
            json!({"a": {}}),
            json!({"a": [{"unknown": 1}]}),
            json!({"a": [{"prefix": "a", "suffix": "b"}]}),
            json!({"a": [{"prefix": 1}]}),
            json!({"a": [{"numeric": ["<", 1, ">", 0]}]}),
            json!({"a": [{"numeric": [">", 1, "<", 1]}]}),
            json!({"a": [{"numeric": [">", 2e9]}]}),
            json!({"a": [{"cidr": "10.0.0.1"}]}),
            json!({"a": [{"wildcard": "*a*b*c*"}]}),
            json!({"a": vec![json!({"wildcard": "*a*"}); 5]}),
            json!({"a": [{"anything-but": []}]}),
            json!({"a": [1], "b": [1], "c": [1], "d": [1], "e": [1], "f": [1]}),
            json!({"a": {"b": many(76)}}),
            json!({"$or": [{"a": many(100)}, {"b": many(51)}]}),
        ] {
            assert!(Filter::parse(&policy.to_string(), true).is_err(), "{policy}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_wildcard_agrees_with_the_policy_languages(pattern in "[ab]{0,2}(\\*[ab]{0,2}){0,3}", text in "[ab]{0,7}") {
            let expected = crate::identity::policy::wildcard_match(&pattern, &text);
            prop_assert_eq!(matches(&json!({"k": [{"wildcard": pattern}]}), &json!({"k": text})), expected);
        }
    }
}
