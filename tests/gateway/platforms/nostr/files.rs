//! Encrypted files, and which servers are asked for them.

use aes::{Aes256, cipher::consts::U16};
use aes_gcm::{
    AesGcm,
    aead::{AeadInOut, KeyInit},
};
use ring::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};

use super::{
    blossom::{Blossom, hash, tag},
    *,
};

const TABLE: &str = "库存,数量\n梨,7\n";

fn staged(more: Value) -> (Stage<Nostr>, Gateway, Blossom) {
    let blossom = Blossom::start();
    let mut settings = json!({"blossom": blossom.url});
    gateway::merge(&mut settings, more);
    let (stage, gateway) = Stage::running(Nostr::new(), json!({"channels": {"nostr": settings}}));
    (stage, gateway, blossom)
}

/// Puts the table there, encrypted with a nonce of 12 bytes, and returns its address.
fn shelve(blossom: &Blossom) -> String {
    let (key, mut bytes) = (LessSafeKey::new(UnboundKey::new(&AES_256_GCM, &[1; 32]).unwrap()), Vec::from(TABLE));
    key.seal_in_place_append_tag(Nonce::assume_unique_for_key([2; 12]), Aad::empty(), &mut bytes).unwrap();
    let url = format!("{}/{}.bin", blossom.url, hash(&bytes));
    blossom.state().blobs.insert(hash(&bytes), bytes);
    url
}

impl Nostr {
    fn share(&self, number: u32, url: &str) {
        let (key, nonce) = (hex::encode([1; 32]), hex::encode([2; 12]));
        let facts = [
            ("file-type", "text/csv"),
            ("name", "季度汇总.csv"),
            ("encryption-algorithm", "aes-gcm"),
            ("decryption-key", &key),
            ("decryption-nonce", &nonce),
        ];
        let tags = facts.map(|(name, value)| Tag::custom(name, [value])).into_iter().chain([p(BOT)]).collect();
        self.relay.put(&wrap(OLGA, &UnsignedEvent { kind: Kind::from(15), tags, ..self.rumor(number, url) }));
    }
}

#[test]
fn files_go_both_ways_in_order_and_the_server_has_only_ciphertext() {
    let (stage, _gateway, blossom) = staged(json!({}));
    stage.world.put("chart.png", samples::png(40, 30));
    stage.platform.share(1, &shelve(&blossom));
    let mut call = stage.world.model.call();
    ["季度汇总.csv", "| 梨 | 7 |"].iter().for_each(|part| assert_has(call.last_said(), part));
    blossom.state().refusal = Some(503);
    call.say("Checking.");
    call.use_tools(&[("send_file", json!({"file": "chart.png"}))]);
    stage.world.model.answer("Finished.");
    stage.screen().wait_for("Finished.");

    let [before, file, _] = &stage.platform.relay.state().rumors.clone()[..] else { panic!("not three messages") };
    let tag = |name| tag(&file.tags, name).unwrap();
    assert_eq!((&*before.content, file.kind.as_u16(), tag("file-type")), ("Checking.", 15, "image/png"));
    assert_eq!(file.content, format!("{}/{}.bin", blossom.url, tag("x")));
    let [key, nonce] = ["decryption-key", "decryption-nonce"].map(|name| hex::decode(tag(name)).unwrap());
    let (cipher, mut bytes) = (AesGcm::<Aes256, U16>::new_from_slice(&key), blossom.state().blobs[tag("x")].clone());
    cipher.unwrap().decrypt_in_place(nonce[..].try_into().unwrap(), b"", &mut bytes).unwrap();
    assert_eq!((hash(&bytes), bytes), (tag("ox").into(), samples::png(40, 30)));
}

#[test]
fn a_file_is_uploaded_once_however_often_a_relay_refuses_its_message() {
    let (stage, gateway, blossom) = staged(json!({}));
    stage.world.put("a.txt", "words");
    stage.platform.relay.state().refusal = Some("error: busy");
    assert_eq!(stage.use_tools(&gateway, &[("send_file", json!({"file": "a.txt"}))]).len(), 1);
    assert_eq!((stage.screen().lock().sends.len(), blossom.state().requests), (3, 1));
}

#[test]
fn with_no_server_or_one_that_refuses_a_file_is_named_in_words() {
    for (settings, requests) in [(json!({"blossom": null}), 0), (json!({}), 1)] {
        let (stage, gateway, blossom) = staged(settings);
        blossom.state().refusal = Some(415);
        stage.world.put("a.txt", "words");
        let shown = stage.use_tools(&gateway, &[("send_file", json!({"file": "a.txt"}))]);
        assert_has(&shown[0].text, "could not send a.txt");
        assert_eq!(blossom.state().requests, requests);
    }
}

#[test]
fn nothing_private_is_fetched_but_a_blob_of_the_bots_server_and_a_changed_one_is_not_read() {
    let ((stage, gateway, blossom), private) = (staged(json!({})), Blossom::start());
    let (changed, foreign) = (shelve(&blossom), shelve(&private));
    blossom.state().blobs.values_mut().for_each(|bytes| bytes[0] ^= 1);
    blossom.state().elsewhere = foreign.clone();
    let [other, moved] = ["admin".into(), "0".repeat(64)].map(|path| format!("{}/{path}", blossom.url));
    let cases = [(foreign, "public"), (changed, "not the one"), (other, "public"), (moved, "public")];
    for ((url, complaint), number) in cases.into_iter().zip(1..) {
        stage.platform.share(number, &url);
        assert_has(stage.heard(), "could not read");
        stage.wait_for_complaint(&gateway, complaint);
    }
    assert_eq!([blossom.state().requests, private.state().requests], [2, 0]);
}
