//! The methods of `char` that need no Unicode tables, and the ASCII methods of `u8`.

use falx_macros::library;

/// `u8` or `char`.
pub trait Character: Copy + crate::kernel::mirrors::PartialEq {}

impl Character for u8 {}
impl Character for char {}

#[library]
impl<T: Character> AsciiMethods<T> for T {
    fn __code(&self) -> u32 {
        native!(|t, args, ty| t.follow(&args[0]).and_then(|it| t.convert(it, ty)), self)
    }

    fn __with_code(code: u32) -> T {
        native!(|t, args, ty| t.convert(args[0].clone(), ty), code)
    }

    fn __is_between(&self, first: u8, last: u8) -> bool {
        T::__code(self) - first as u32 <= (last - first) as u32
    }

    fn is_ascii(&self) -> bool {
        T::__code(self) < 128
    }

    fn is_ascii_digit(&self) -> bool {
        self.__is_between(b'0', b'9')
    }

    fn is_ascii_lowercase(&self) -> bool {
        self.__is_between(b'a', b'z')
    }

    fn is_ascii_uppercase(&self) -> bool {
        self.__is_between(b'A', b'Z')
    }

    fn is_ascii_alphabetic(&self) -> bool {
        self.is_ascii_lowercase() | self.is_ascii_uppercase()
    }

    fn is_ascii_alphanumeric(&self) -> bool {
        self.is_ascii_alphabetic() | self.is_ascii_digit()
    }

    fn is_ascii_hexdigit(&self) -> bool {
        self.is_ascii_digit() | self.__is_between(b'a', b'f') | self.__is_between(b'A', b'F')
    }

    fn is_ascii_graphic(&self) -> bool {
        self.__is_between(b'!', b'~')
    }

    fn is_ascii_punctuation(&self) -> bool {
        self.is_ascii_graphic() & !self.is_ascii_alphanumeric()
    }

    fn is_ascii_control(&self) -> bool {
        matches!(self.__code(), 0..32 | 127)
    }

    fn is_ascii_whitespace(&self) -> bool {
        matches!(self.__code(), 9 | 10 | 12 | 13 | 32)
    }

    fn to_ascii_uppercase(&self) -> T {
        T::__with_code(self.__code() - 32 * self.is_ascii_lowercase() as u32)
    }

    fn to_ascii_lowercase(&self) -> T {
        T::__with_code(self.__code() + 32 * self.is_ascii_uppercase() as u32)
    }

    fn make_ascii_uppercase(&mut self) {
        *self = self.to_ascii_uppercase();
    }

    fn make_ascii_lowercase(&mut self) {
        *self = self.to_ascii_lowercase();
    }

    fn eq_ignore_ascii_case(&self, other: &T) -> bool {
        self.to_ascii_lowercase() == other.to_ascii_lowercase()
    }
}

#[library]
impl CharMethods for char {
    fn from_u32(code: u32) -> Option<char> {
        matches!(code, 0..0xd800 | 0xe000..0x11_0000).then_some(char::__with_code(code))
    }

    fn from_digit(digit: u32, radix: u32) -> Option<char> {
        assert!(radix <= 36, "the radix of `from_digit` is above 36");
        (digit < radix).then_some(char::__with_code(digit + if digit < 10 { '0' as u32 } else { 'a' as u32 - 10 }))
    }

    fn to_digit(self, radix: u32) -> Option<u32> {
        assert!(radix >= 2 && radix <= 36, "the radix of `to_digit` is not between 2 and 36");
        let digit = if self.is_ascii_digit() {
            self as u32 - '0' as u32
        } else {
            self.to_ascii_lowercase() as u32 - 'a' as u32 + 10
        };
        (self.is_ascii_alphanumeric() & (digit < radix)).then_some(digit)
    }

    fn is_digit(self, radix: u32) -> bool {
        self.to_digit(radix).is_some()
    }

    fn is_whitespace(self) -> bool {
        matches!(self as u32, 9..=13 | 32 | 0x85 | 0xa0 | 0x1680 | 0x2000..=0x200a | 0x2028 | 0x2029 | 0x202f | 0x205f | 0x3000)
    }

    fn is_control(self) -> bool {
        matches!(self as u32, 0..32 | 127..160)
    }

    fn len_utf8(self) -> usize {
        1 + (self > '\x7f') as usize + (self > '\u{7ff}') as usize + self.len_utf16() - 1
    }

    fn len_utf16(self) -> usize {
        1 + (self > '\u{ffff}') as usize
    }
}
