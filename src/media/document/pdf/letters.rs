//! The Unicode text that a glyph stands for.

use std::borrow::Cow;

use hayro::hayro_interpret::font::Glyph;
use hayro::hayro_interpret::hayro_cmap::BfString;
use hayro::hayro_syntax::object;
use unicode_normalization::UnicodeNormalization;

use super::lines::is_right_to_left;

pub fn is_accent(letter: char) -> bool {
    "´`¨ˆ˜¯˘˙˚˝ˇ¸".contains(letter)
}

/// TeX prints an accent, then backs up and prints the letter under it.
pub fn with_accent(letter: &str, accent: Option<char>) -> Cow<'_, str> {
    let mark = match accent {
        None => return letter.into(),
        Some('`') => Some('\u{300}'),
        Some('ˆ') => Some('\u{302}'),
        Some('ˇ') => Some('\u{30c}'),
        Some(accent) => accent.nfkd().last(),
    };
    letter.replace('ı', "i").chars().chain(mark).nfc().collect()
}

/// Words are kept in the order they are seen, left to right, so a right-to-left ligature goes in backwards.
pub fn append(word: &mut String, text: &str) {
    if text.bytes().all(|byte| byte.is_ascii_graphic()) {
        return word.push_str(text);
    }
    let start = word.len();
    for letter in text.chars() {
        match letter {
            // Ligatures, Arabic letter shapes, and the radicals that some fonts give for the same-looking ideographs.
            '\u{fb00}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}' | '\u{2e80}'..='\u{2fdf}' => word.extend(letter.nfkc()),
            // The bullets of Symbol and Wingdings.
            '\u{f0b7}' | '\u{f0a7}' => word.push('•'),
            '\u{ad}' => word.push('-'),
            _ if letter.is_whitespace() => word.push(' '),
            _ if letter.is_control() => {}
            _ => word.push(letter),
        }
    }
    if text.chars().any(is_right_to_left) {
        let ligature = word.split_off(start);
        word.extend(ligature.chars().rev());
    }
}

pub fn unicode(glyph: &Glyph, text: &mut String) {
    match (glyph.as_unicode(), glyph) {
        (Some(BfString::Char(letter)), _) => text.push(letter),
        (Some(BfString::String(letters)), _) => text.push_str(&letters),
        // TeX's bitmap fonts name no letters, but keep them at their ASCII codes.
        (None, Glyph::Type3(_)) => text.extend(char::from_u32(glyph.char_code()).filter(char::is_ascii_graphic)),
        (None, Glyph::Outline(_)) => {}
    }
    text.retain(|letter| letter == '\t' || !(letter.is_control() || letter == char::REPLACEMENT_CHARACTER));
}

/// A PDF string is Unicode if it has a byte order mark. If not it is Latin-1, but for these, from byte 128 on.
pub fn decode(string: &object::String) -> String {
    const OWN: &str = "•†‡…—–ƒ⁄‹›−‰„“”‘’‚™ﬁﬂŁŒŠŸŽıłœšž\u{fffd}€";
    let bytes = string.as_bytes();
    if let Some((unicode, _)) = encoding_rs::Encoding::for_bom(bytes) {
        return unicode.decode_with_bom_removal(bytes).0.into_owned();
    }
    let own = |byte: u8| OWN.chars().nth(byte.checked_sub(128)?.into());
    bytes.iter().map(|&byte| own(byte).unwrap_or(byte.into())).collect()
}
