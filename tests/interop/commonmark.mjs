// Prints the examples of the CommonMark specification, in which an arrow stands for a tab.
import spec from "commonmark-spec";

console.log(JSON.stringify(spec.tests).replaceAll("→", "\\t"));
