fn main() {
    // The macro that embeds the migrations does not notice a new file by itself.
    println!("cargo::rerun-if-changed=../migrations");
}
