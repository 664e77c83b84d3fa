//! The edges of small programs.

use falx_scheduler::{
    Access, Action, DeviceId, Initial, Lane, MAX_FRAGMENTS, Memory, Mode, Placement, Region, Request, Role, Scheduler,
};

const HOST: Memory = Memory::host(0);

/// The edges of a program such as `write a; read a 0..4`, none of whose commands ends.
fn edges(program: &str) -> String {
    let mut scheduler = Scheduler::<()>::default();
    let buffers = [(); 2].map(|()| scheduler.create_buffer(1 << 20, Initial::Data(HOST), HOST));
    let mut edges = Vec::new();
    for (index, command) in program.split(';').enumerate() {
        let words: Vec<_> = command.split_whitespace().collect();
        let (start, end) = words.get(2).unwrap_or(&"0..1048576").split_once("..").unwrap();
        let access = Access {
            buffer: buffers[usize::from(words[1] == "b")],
            region: Region::span(start.parse().unwrap()..end.parse().unwrap()),
            mode: if words[0] == "read" { Mode::Read } else { Mode::Write },
            memory: HOST,
            replica: None,
        };
        scheduler.submit(Request::new(None, &[access]));
        edges.extend(scheduler.last_edges().iter().map(|edge| (index, edge.from.serial() - 1)));
        while scheduler.next_action().is_some() {}
    }
    edges.sort_unstable();
    edges.iter().map(|(to, from)| format!("{from}->{to}")).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_reader_waits_for_the_last_writer_only() {
    assert_eq!(edges("write a; write a; read a; read a"), "0->1 1->2 1->3");
}

#[test]
fn a_writer_waits_for_the_readers_since_the_last_writer_only() {
    assert_eq!(edges("write a; read a; read a; write a; write a"), "0->1 0->2 1->3 2->3 3->4");
}

#[test]
fn other_buffers_and_disjoint_slices_are_independent() {
    assert_eq!(edges("write a 0..4; write b; write a 4..8; read a 3..5"), "0->3 2->3");
}

#[test]
fn repeated_writes_of_a_slice_do_not_each_wait_for_the_old_readers() {
    assert_eq!(edges("read a; read a; write a 0..4; write a 0..4"), "0->2 1->2 2->3");
}

#[test]
fn past_the_fragment_limit_no_edge_is_dropped() {
    let count = 2 * MAX_FRAGMENTS;
    let writes: String = (0..count).map(|i| format!("write a {}..{};", 8 * i, 8 * i + 4)).collect();
    let expected: Vec<_> = (0..count).map(|i| format!("{i}->{count}")).collect();
    assert_eq!(edges(&(writes + "read a")), expected.join(" "));
}

#[test]
fn a_stale_column_of_a_billion_rows_is_one_region() {
    let rows = 1 << 30;
    let mut scheduler = Scheduler::<()>::default();
    let buffer = scheduler.create_buffer(rows * 3, Initial::Data(HOST), HOST);
    let column = Region::new(1, [1, rows, 1], [3, 0]);
    let replica = scheduler.add_replica(buffer, Placement { device: DeviceId(0), host: None }, 0..rows * 3);
    let write =
        [Access { buffer, region: column, mode: Mode::Overwrite, memory: replica.memory(), replica: Some(replica) }];
    let writer = scheduler.submit(Request::new(None, &write));
    assert!(matches!(scheduler.next_action(), Some(Action::Start { .. })));
    scheduler.complete(writer, Ok(()));
    let read = [Access::on_host(buffer, Region::span(0..rows * 3), Mode::Read, HOST)];
    scheduler.submit(Request::new(None, &read));
    let Some(Action::Transfer(transfer)) = scheduler.next_action() else { panic!("the column is stale") };
    assert_eq!(transfer.regions().collect::<Vec<_>>(), [column]);
}

#[test]
fn a_withdrawal_that_merges_regions_anew_forgets_no_reader() {
    let mut scheduler = Scheduler::<()>::with_fragment_limit(2);
    let buffer = scheduler.create_buffer(64, Initial::Data(HOST), HOST);
    let submit = |scheduler: &mut Scheduler<()>, mode, bytes, role| {
        let accesses = [Access::on_host(buffer, Region::span(bytes), mode, HOST)];
        let command = scheduler.submit(Request { role, ..Request::new(None, &accesses) });
        while scheduler.next_action().is_some() {}
        command
    };
    let [reader, ended, ..] =
        [0..4, 20..24, 40..44, 13..15].map(|it| submit(&mut scheduler, Mode::Read, it, Role::Plain));
    let neighbour = submit(&mut scheduler, Mode::Write, 8..9, Role::Plain);
    let guard = submit(&mut scheduler, Mode::Write, 40..44, Role::Tentative);
    scheduler.complete(ended, Ok(()));
    // Without `ended`, the reader's region merges with `13..15`, and so comes to overlap the neighbour's.
    scheduler.withdraw(guard);
    let writer = submit(&mut scheduler, Mode::Write, 0..4, Role::Plain);
    assert!(scheduler.has_started(neighbour));
    assert!(scheduler.blockers(writer).any(|it| it == reader));
}

#[test]
fn memory_is_not_reused_in_an_order_that_a_withdrawal_could_undo() {
    let mut scheduler = Scheduler::<()>::default();
    let [dropped, other] = [(); 2].map(|()| scheduler.create_buffer(8, Initial::Data(HOST), HOST));
    scheduler.add_replica(dropped, Placement { device: DeviceId(0), host: Some(HOST) }, 0..8);
    let access = |buffer, mode| Access::on_host(buffer, Region::span(0..8), mode, HOST);
    let first = scheduler.submit(Request::new(None, &[access(dropped, Mode::Read)]));
    let guard =
        scheduler.submit(Request { role: Role::Tentative, ..Request::new(None, &[access(dropped, Mode::Write)]) });
    scheduler.submit(Request::new(Some(Lane(0)), &[access(dropped, Mode::Read), access(other, Mode::Write)]));
    scheduler.release_buffer(dropped);
    let has_donor = |it: &Scheduler<()>| it.find_donor(Lane(0), &[access(other, Mode::Read)], |_, _| true).is_some();
    assert!(!has_donor(&scheduler));
    scheduler.withdraw(guard);
    assert!(!has_donor(&scheduler));
    scheduler.complete(first, Ok(()));
    assert!(has_donor(&scheduler));
}
