// Package capture shows what Ticklane puts on the wire.
//
// [Record] copies a socket's traffic to a pcap file, with no privileges, and a
// [Reader] reads that file or one from tcpdump or Wireshark. A [Packet] is the
// gopacket layer: it decodes what travels in the clear, and a [KeyLog] decrypts
// its frames. [Dump] joins these to print a timeline with losses,
// retransmissions and repairs, as the ticklane-dump command does.
//
// A key log comes from the KeyLog field of transport.Config. Whoever holds it can
// read and forge the traffic of the connections that it lists.
package capture
