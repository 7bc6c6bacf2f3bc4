// Package release has no code. Its tests hold the module to what users are told:
// the exported API, the direction of imports, the manual's code and links and,
// with the flag -install, the README's steps for using it from another module.
package release
