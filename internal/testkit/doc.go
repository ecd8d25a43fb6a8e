// Package testkit is the parent of what only tests use: golden files and tiny models, small data sets, and a stand-in
// environment server. Its own test holds the direction of the project's imports.
package testkit
