//! Against Nextcloud's own Python library.

use super::*;

#[test]
#[ignore = "needs Python: run tests/interop/run"]
fn the_library_reads_the_stand_ins_activity_and_answers_it_as_we_do() {
    let (stage, gateway) = staged();
    let (activity, answer) = (text(GROUP, 7, "@clawpost 你好"), "**好** & \"well\"");
    notify(&gateway, &activity);
    stage.world.model.call().use_tools(&[("send_reaction", json!({"emoji": "👍"}))]);
    stage.world.model.answer(answer);
    stage.world.settle();

    // The stand-in checks the library's signatures as it has checked ours.
    let reference = Server::start();
    let given =
        json!({"url": format!("{}/cloud", reference.url), "secret": SECRET, "activity": activity, "answer": answer});
    let seen = json!({"sender": OWNER, "words": "@clawpost 你好", "statuses": [201, 201]});
    assert_eq!(scripts::run("nextcloud.py", given), seen);
    let mut theirs = reference.screen.lock().requests.clone();
    // It adds a random `referenceId`, and `silent: false`.
    theirs[1].1.as_object_mut().unwrap().retain(|key, _| !["referenceId", "silent"].contains(&key.as_str()));
    theirs[1].1["replyTo"] = theirs[1].1["replyTo"].as_str().unwrap().parse().unwrap();
    assert_eq!(stage.screen().lock().requests.clone(), theirs);
}
