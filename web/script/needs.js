// A sentence on the first thing that this browser lacks, of WebAssembly and the global `names`, or
// nothing if it has them all. Old browsers must be able to run this file.
function lackOf(names) {
  // A module whose one function takes a vector.
  var simd = [0, 97, 115, 109, 1, 0, 0, 0, 1, 5, 1, 96, 1, 123, 0];
  var advice = " Chrome 96, Firefox 113, Safari 16.4 and later ones have it";
  if (!window.WebAssembly) {
    return "This browser lacks WebAssembly." + advice + ", unless Lockdown Mode or a policy turns it off.";
  }
  var lacking = names.filter(function (name) { return !window[name]; })[0];
  if (!WebAssembly.validate(new Uint8Array(simd))) lacking = "WebAssembly with SIMD";
  return lacking && "This browser lacks " + lacking + "." + advice + ".";
}
