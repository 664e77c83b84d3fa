//! Tests of the kernels, and of the forms in which pictures come.

use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::PngEncoder;
use image::{ExtendedColorType, ImageEncoder};
use png::{BitDepth, ColorType};

use super::*;

/// The edges across a step in the middle of 12 pixels. The blurred step is 0, 1, 5, 11, 15, 16 sixteenths, so its
/// central differences are 1, 5, 10, 10, 5, 1.
const LINE: [u8; 12] = [0, 0, 0, 26, 128, 255, 255, 128, 26, 0, 0, 0];

/// Reads a file with these bytes. Its extension is wrong for every picture here.
fn read_bytes(bytes: &[u8]) -> Buffer<Pixel, 2> {
    let file = tempfile::Builder::new().suffix(".gif").tempfile().unwrap();
    std::fs::write(&file, bytes).unwrap();
    read(file.path()).unwrap()
}

/// A PNG of 3 rows of 12 pixels, whose left half has one value and whose right half has another. A palette has two
/// entries, both black, and the first is transparent.
fn step(colour: ColorType, depth: BitDepth, left: &[u8], right: &[u8]) -> Buffer<Pixel, 2> {
    let mut bytes: Vec<u8> = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, 12, 3);
    encoder.set_color(colour);
    encoder.set_depth(depth);
    if colour == ColorType::Indexed {
        encoder.set_palette(vec![0; 6]);
        encoder.set_trns(vec![0, 255]);
    }
    encoder.write_header().unwrap().write_image_data(&[left.repeat(6), right.repeat(6)].concat().repeat(3)).unwrap();
    read_bytes(&bytes)
}

#[test]
fn a_step_in_brightness_or_in_opacity_gives_one_line() {
    let steps: [(ColorType, BitDepth, &[u8], &[u8]); 9] = [
        (ColorType::Rgb, BitDepth::Eight, &[0; 3], &[200; 3]),
        // Black, white and grey shapes on a transparent background of their own colour.
        (ColorType::Rgba, BitDepth::Eight, &[0, 0, 0, 0], &[0, 0, 0, 255]),
        (ColorType::Rgba, BitDepth::Eight, &[255, 255, 255, 0], &[255; 4]),
        (ColorType::Rgba, BitDepth::Eight, &[128, 128, 128, 0], &[128, 128, 128, 255]),
        (ColorType::GrayscaleAlpha, BitDepth::Eight, &[0, 0], &[0, 40]),
        (ColorType::Indexed, BitDepth::Eight, &[0], &[1]),
        (ColorType::GrayscaleAlpha, BitDepth::Sixteen, &[0, 0, 0, 0], &[0, 0, 255, 255]),
        // Steps that eight bits would lose.
        (ColorType::Grayscale, BitDepth::Sixteen, &[0, 10], &[0, 100]),
        (ColorType::Rgb, BitDepth::Sixteen, &[0; 6], &[0, 0, 0, 90, 0, 0]),
    ];
    falx_test_harness::on_every_device(|queue| {
        for (colour, depth, left, right) in steps {
            let found = edges(queue, &step(colour, depth, left, right))?;
            let is_line = found.iter().zip(LINE.repeat(3)).all(|(&found, wanted)| found.abs_diff(wanted) <= 1);
            assert!(is_line, "{colour:?} from {left:?} to {right:?}: {found:?}");
        }
        Ok(())
    });
}

#[test]
fn a_flat_picture_has_no_edges_and_nor_has_an_invisible_one() {
    falx_test_harness::on_every_device(|queue| {
        assert_eq!(edges(queue, &Buffer::from_vec([1, 1], vec![[9; 4]])?)?, [0]);
        assert_eq!(edges(queue, &step(ColorType::Rgba, BitDepth::Eight, &[0; 4], &[255, 255, 255, 0]))?, [0; 36]);
        Ok(())
    });
}

/// The brightness in the middle of each block of 8 x 8 pixels, to the nearest 50, as rows of digits.
fn blocks(picture: &Buffer<Pixel, 2>) -> String {
    let ([height, width], pixels) = (picture.shape(), picture.to_vec().unwrap());
    let digit = |y: usize, x: usize| ((pixels[y * width + x][1] / 257 + 25) / 50).to_string();
    let row = |y: usize| (4..width).step_by(8).map(|x| digit(y, x)).collect::<String>();
    (4..height).step_by(8).map(row).collect::<Vec<String>>().join(" ")
}

#[test]
fn a_picture_is_turned_as_its_exif_orientation_says() {
    fn encode(mut encoder: impl ImageEncoder, orientation: u8) {
        // A little-endian TIFF header, and one entry: tag 0x112, with one 16-bit value.
        let exif = [&b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0"[..], &[orientation], &[0; 7]].concat();
        encoder.set_exif_metadata(exif).unwrap();
        let stored = GrayImage::from_fn(24, 16, |x, y| [(y / 8 * 3 + x / 8) as u8 * 50].into());
        encoder.write_image(&stored, 24, 16, ExtendedColorType::L8).unwrap();
    }
    let upright = ["012 345", "210 543", "543 210", "345 012", "03 14 25", "30 41 52", "52 41 30", "25 14 03"];
    for (orientation, wanted) in (1..).zip(upright) {
        let (mut jpeg, mut png): (Vec<u8>, Vec<u8>) = Default::default();
        encode(JpegEncoder::new(&mut jpeg), orientation);
        encode(PngEncoder::new(&mut png), orientation);
        assert_eq!([jpeg, png].map(|bytes| blocks(&read_bytes(&bytes))), [wanted; 2], "orientation {orientation}");
    }
}

#[test]
fn the_inks_of_a_cmyk_jpeg_become_colours() {
    // Blocks of bare paper, of black, of magenta, and of cyan with some black.
    let inks: [[u8; 4]; 4] = [[0; 4], [0, 0, 0, 255], [0, 255, 0, 0], [255, 0, 0, 105]];
    let stored: Vec<u8> = inks.map(|ink| ink.repeat(8)).concat().repeat(8);
    for colour in [jpeg_encoder::ColorType::Cmyk, jpeg_encoder::ColorType::CmykAsYcck] {
        let mut bytes: Vec<u8> = Vec::new();
        jpeg_encoder::Encoder::new(&mut bytes, 100).encode(&stored, 32, 8, colour).unwrap();
        assert_eq!(blocks(&read_bytes(&bytes)), "5003", "{colour:?}");
    }
}

#[test]
fn every_device_gives_the_same_bytes() {
    let first = std::sync::OnceLock::new();
    falx_test_harness::on_every_device(|queue| {
        let picture = Buffer::new([61, 83]);
        queue.parallel_for(picture.shape(), draw(&picture))?;
        let found = edges(queue, &picture)?;
        assert!(found.contains(&255) && found == *first.get_or_init(|| found.clone()));
        Ok(())
    });
}
