// Package hardening holds the tests of what a server meets on the public
// internet: floods, peers that break the rules, roaming, restarts and time.
package hardening
