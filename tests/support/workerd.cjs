// Serves a Worker on workerd until stdin closes, and prints its URL.
// Arguments: the path of Miniflare, and its options as JSON.
const process = require("node:process");

const { Miniflare } = require(process.argv[2]);
const options = { modules: true, cf: false, ...JSON.parse(process.argv[3]) };
const workerd = new Miniflare(options);
workerd.ready.then((url) => console.log(url.href));
process.stdin.on("end", () => workerd.dispose()).resume();
